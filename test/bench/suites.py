"""The suites.  Each one's first line of documentation is the title of its table."""

import re
import subprocess
import threading
import time
from collections import Counter
from dataclasses import replace

import server
import tables
import workloads
from cases import Case, Sort
from measure import best_of, explain
from sessions import environment_with, query, side_by_side
from workloads import SORTS

SUITES = {}
CLIENTS = 32


def suite(function):
    SUITES[function.__name__] = function
    return function


def pgbench_latency(settings, *arguments, script=None):
    output = subprocess.run(["pgbench", "-n", *arguments], input=script, check=True, text=True,
                            stdout=subprocess.PIPE, env=environment_with(settings)).stdout
    return 1000 / float(re.search(r"tps = ([\d.]+)", output)[1])


def supported(queries):
    has_icu = query("SELECT 1 FROM pg_collation WHERE collname = 'en-US-x-icu'")
    return [each for each in queries if has_icu or "icu" not in each.sql]


def eight_sorts():
    return supported(SORTS.values())


@suite
def sorts(bench):
    """Whole tables, sorted"""
    bench.compare([sort.whole() for sort in eight_sorts()],
                  "stock tuned duckdb gpu gpu-all cpu cpu-all", bench.rows)


@suite
def offset(bench):
    """The same sorts with an OFFSET ten rows before the end"""
    bench.compare([sort.last_page(bench.rows) for sort in eight_sorts()],
                  "duckdb gpu-all cpu-all", bench.rows)


@suite
def unsorted(bench):
    """Fixed-width keys, against one stock process that only reads the rows"""
    bench.compare([SORTS[name].whole(stock_sql=(SORTS[name].unsorted,))
                   for name in ("int", "rows", "multi")], "unsorted gpu-all cpu-all", bench.rows)


@suite
def scaling(bench):
    """Ten times the rows; those times are divided by ten"""
    entered = bench.contestants("gpu-all cpu-all")
    for factor, label in (1, "{}"), (10, "{}-x10"):
        size = bench.rows * factor
        for case in bench.cases([SORTS["int"].whole()], size):
            for contestant in entered:
                ms, note = bench.time(case, contestant, size)
                bench.record(case.name, label.format(contestant.name), ms / factor, note)
            bench.check([SORTS["int"].last_page(size)], entered, size)


@suite
def unfavourable(bench):
    """Inputs that favour stock, from a tenth of the rows, at three values of work_mem"""
    cases = [case for work_mem in ("64kB", "4MB", "1GB")
             for case in workloads.favouring_stock(work_mem)]
    bench.compare_in_turns(supported(cases), "stock auto", bench.rows // 10)


@suite
def crossover(bench):
    """Small sorts with gpusort.min_rows at 1, to show where a device begins to pay"""
    for size in 1000, 3000, 10_000, 30_000, 100_000:
        cases = [SORTS[name].whole(settings={"gpusort.min_rows": 1}) for name in ("int", "rows")]
        bench.compare([replace(case, name=f"{case.name} {size}") for case in cases],
                      "stock gpu cpu", size)


@suite
def reports(bench):
    """Reporting queries on a generated shop, with a quarter of the rows as orders"""
    size = bench.rows // 4
    bench.compare([Case(name, sql.format(half=size // 2), on_device=False)
                   for name, sql in workloads.REPORTS.items()], "stock gpu cpu", size)


@suite
def pgbench(bench):
    """pgbench -S: one transaction, in the best of five alternating rounds"""
    if not query("SELECT to_regclass('pgbench_accounts')"):
        subprocess.run(["pgbench", "-i", "-q", "--unlogged-tables"], check=True,
                       capture_output=True)
    entered = bench.contestants("stock auto")
    rounds = [[pgbench_latency(contestant.settings, "-S", "-T", "1") for contestant in entered]
              for _ in range(5)]
    for contestant, latencies in zip(entered, zip(*rounds)):
        bench.record("select_only", contestant.name, min(latencies))


@suite
def cold(bench):
    """The first sort after a server start, by its number of rows"""
    for size in bench.rows // 100, bench.rows // 10, bench.rows:
        for case in bench.cases([SORTS["int"].whole()], size):
            tables.set_workers(case.tables, size, None)
            for contestant in bench.contestants("stock auto"):
                server.restart()
                tables.make_ready(case.tables, size)
                with bench.connect(case, contestant, size) as session:
                    bench.record(f"int {size}", contestant.name, *explain(session, case.sql))


@suite
def clients(bench):
    """End to end, where formatting and writing cap the gain, by the number of rows"""
    sort = SORTS["rows"]
    discard = "\\g /dev/null\n"
    ways = {
        "psql": f"{sort.sql} {discard}",
        "cursor": f"BEGIN; DECLARE c NO SCROLL CURSOR FOR {sort.sql}; FETCH ALL c {discard} END",
        "extended": None,
        "copy": f"COPY ({sort.sql}) TO STDOUT (FORMAT binary) {discard}",
        "create_table": f"BEGIN; CREATE TABLE sorted AS {sort.sql}; ROLLBACK",
    }
    entered = bench.contestants("stock gpu cpu")
    for size in bench.rows // 200, bench.rows // 10:
        cases = bench.cases([replace(sort.whole(on_device=False), name=way) for way in ways], size)
        for case in cases:
            tables.set_workers(case.tables, size, None)
            for contestant in entered:
                with bench.connect(case, contestant, size) as session:
                    def measure():
                        if ways[case.name]:
                            return session.milliseconds(ways[case.name]), note
                        return pgbench_latency(bench.settings(case, contestant, size), "-t", "1",
                                               "-M", "extended", "-f", "-", script=sort.sql), note

                    note = explain(session, sort.sql)[1] if contestant.device else ""
                    bench.record(f"{case.name} {size}", contestant.name, *best_of(measure, 1))
        bench.check(cases[:1], entered, size)


@suite
def spill(bench):
    """Sorts of ten times their memory; each of stock's processes gets that much"""
    def with_a_tenth(sort):
        table_bytes = query(f"SELECT pg_relation_size('size_{bench.rows}.{sort.source}')")
        memory = f"{max(int(table_bytes) // 10240, 1024)}kB"
        return sort.whole(settings={"work_mem": memory, "gpusort.sort_memory": memory})

    chosen = bench.cases([SORTS[name].whole() for name in ("int", "rows")], bench.rows)
    bench.compare([with_a_tenth(SORTS[case.name]) for case in chosen], "stock gpu cpu", bench.rows)


@suite
def crowd(bench):
    """32 clients that each sort a tenth of the rows three times, after once to warm up"""
    size = bench.rows // 10
    entered = bench.contestants("stock auto")
    for case in bench.cases([SORTS["rows"].whole()], size):
        tables.set_workers(case.tables, size, None)
        for contestant in entered:
            barrier = threading.Barrier(CLIENTS)
            sessions = [bench.connect(case, contestant, size) for _ in range(CLIENTS)]
            side_by_side(lambda session: explain(session, case.sql), sessions, CLIENTS)

            def client(session):
                with session:
                    barrier.wait()
                    return [explain(session, case.sql) for _ in range(3)]

            start = time.perf_counter()
            runs = sum(side_by_side(client, sessions, CLIENTS), [])
            elapsed = (time.perf_counter() - start) * 1000
            outcomes = Counter(said.partition(", Runs")[0].partition(", Memory")[0]
                               for _, said in runs if said)
            note = "; ".join(f"{count} with {outcome}" for outcome, count in outcomes.items())
            bench.record("all_done", contestant.name, elapsed, note)
            bench.record("slowest_sort", contestant.name, *max(runs))
        bench.check([case], entered, size)


@suite
def huge(bench):
    """A hundred times the rows, generated by a join"""
    sort = Sort("int", "k", "(SELECT hashint8extended(k, seed) AS k"
                " FROM ints, generate_series(1, 100) seed) generated", "k")
    last_page = sort.last_page(bench.rows * 100)
    bench.compare([replace(last_page, sql=sort.sql)], "gpu-all cpu-all", bench.rows, once=True)


@suite
def arrays(bench):
    """The array functions, against the fastest plain SQL"""
    bench.compare(workloads.array_functions(server.version() >= 18), "stock gpu cpu", bench.rows)


@suite
def shards(bench):
    """A tenth of the rows on each of two postgres_fdw shards, played by this same server"""
    size = bench.rows // 10
    chosen = [replace(SORTS[name], source="sharded") for name in ("rows", "numeric", "text_libc")]
    cases = bench.cases([sort.whole(on_device=False) for sort in chosen], size)
    only_read = {sort.name: sort.unsorted for sort in chosen}
    tables.make_ready(["events"], size)
    tables.set_workers(["events"], size, None)
    for contestant in bench.contestants("stock unsorted gpu cpu"):
        tables.attach_shards(size, contestant.settings)
        for case in cases:
            timed = replace(case, sql=only_read[case.name]) if contestant.name == "unsorted" \
                else case
            bench.record(case.name, contestant.name, *bench.time(timed, contestant, size))
        bench.check(cases, [contestant], size)
