"""Times cases and checks their results."""

import re
import sys
from contextlib import ExitStack
from statistics import median

import contestants
import tables
from sessions import CORES, BenchError, duckdb, psql, side_by_side

DEVICE_NAMES = {"gpu": "GPU", "cpu": "CPU"}
TURNS_MS = 1000


def best_of(measure, at_least):
    """Repeats what is quick, and what takes seconds only as often as it must.

    measure() returns milliseconds and a note.
    """
    runs = []
    while True:
        runs.append(measure())
        spent = sum(ms + 1 for ms, _ in runs)
        if len(runs) >= at_least and (spent > 2000 or (spent > 400 and len(runs) >= 3)):
            return min(runs)


def explain(session, sql):
    """The time of a query whose rows all pass through its plan, and what GpuSort said."""
    plan = session.run(f"EXPLAIN (ANALYZE, TIMING OFF) {sql}")
    times = re.findall(r"^(?:Planning|Execution) Time: ([\d.]+) ms", plan, re.M)
    facts = re.findall(r"^\s*((?:Device|Reason|Runs|Memory|Disk): .*)", plan, re.M)
    return sum(map(float, times)), ", ".join(facts) if "GpuSort" in plan else ""


class Bench:
    def __init__(self, options, record):
        self.options = options
        self.rows = options.rows
        self.record = record
        self.available = contestants.available()
        self.duckdb = None
        self.in_duckdb = set()
        self.problems = []

    def problem(self, text):
        print(f"PROBLEM: {text}", file=sys.stderr)
        self.problems.append(text)

    def contestants(self, names):
        """Those of a suite's contestants that can run here and were asked for."""
        return [self.available[name] for name in names.split()
                if name in self.available and name in (self.options.contestants or [name])]

    def cases(self, cases, size):
        """Those of a suite's cases that were asked for, with their tables ready."""
        wanted = self.options.queries
        cases = [case for case in cases if not wanted or case.name.split()[0] in wanted]
        tables.make_ready(sorted({name for case in cases for name in case.tables}), size)
        return cases

    def settings(self, case, contestant, size):
        return {**tables.in_schema(size), **contestant.settings, **case.settings}

    def connect(self, case, contestant, size):
        session = psql(self.settings(case, contestant, size))
        session.run(case.prepare)
        return session

    def prove_device(self, case, contestant, note):
        wanted = DEVICE_NAMES.get(contestant.device)
        if case.on_device and wanted and f"Device: {wanted}" not in note:
            self.problem(f"{case.name} did not run on {contestant.name}: {note or 'no GpuSort'}")

    def time_postgresql(self, case, contestant, size, at_least):
        results = []
        for workers in contestant.workers:
            tables.set_workers(case.tables, size, workers)
            with self.connect(case, contestant, size) as session:
                for sql in (not contestant.device and case.stock_sql) or [case.sql]:
                    results.append(best_of(lambda: explain(session, sql), at_least))
        self.prove_device(case, contestant, min(results)[1])
        return min(results)

    def time_duckdb(self, case, size):
        self.duckdb = self.duckdb or duckdb()
        for name in set(case.tables) - self.in_duckdb:
            tables.copy_to_duckdb(self.duckdb, name, size)
            self.in_duckdb.add(name)
        sql = f"EXPLAIN ANALYZE {case.duckdb_sql}"
        return best_of(lambda: (self.duckdb.milliseconds(sql), ""), 3)

    def time(self, case, contestant, size, once=False):
        """Milliseconds and a note, or None if the contestant cannot run the case."""
        if contestant.name == "duckdb":
            return self.time_duckdb(case, size) if case.duckdb_sql else None
        # gpusort's first run may have to start the service or to grow it.
        return self.time_postgresql(case, contestant, size,
                                    2 if contestant.device and not once else 1)

    def answers(self, cases, contestant, size, sql_of):
        def answer(case):
            with self.connect(case, contestant, size) as session:
                sql = sql_of(case)
                if case.on_device and contestant.device and \
                        "GpuSort" not in session.run(f"EXPLAIN {sql}"):
                    self.problem(f"the check of {case.name} does not use gpusort")
                return session.run(sql)

        tables.set_workers({name for case in cases for name in case.tables}, size,
                           contestant.workers[-1])
        return side_by_side(answer, cases, max(CORES // 2, 1))

    def check(self, cases, entered, size):
        entered = [contestant for contestant in entered if contestant.device]
        if self.options.no_check or not cases or not entered:
            return
        print("Checking the results", file=sys.stderr)
        expected = self.answers(cases, self.available["stock"], size, lambda case: case.expected)
        for contestant in entered:
            got = self.answers(cases, contestant, size, lambda case: case.check)
            for case, ours, theirs in zip(cases, got, expected):
                if ours != theirs:
                    raise BenchError(f"wrong result of {case.name} on {contestant.name}:"
                                     f" {ours}, where stock has {theirs}")

    def compare(self, cases, names, size, once=False):
        """The usual suite: every contestant runs every case."""
        cases = self.cases(cases, size)
        entered = self.contestants(names)
        for case in cases:
            for contestant in entered:
                result = self.time(case, contestant, size, once)
                if result:
                    self.record(case.name, contestant.name, *result)
        self.check(cases, entered, size)

    def compare_in_turns(self, cases, names, size):
        """For small differences: the contestants take turns, so that noise hits them alike."""
        cases = self.cases(cases, size)
        entered = self.contestants(names)
        for case in cases:
            tables.set_workers(case.tables, size, None)
            with ExitStack() as stack:
                sessions = [stack.enter_context(self.connect(case, contestant, size))
                            for contestant in entered]
                turns = []
                while len(turns) < 7 or sum(ms + 1 for ms, _ in sum(turns, [])) < TURNS_MS:
                    turns.append([explain(session, case.sql) for session in sessions])
            for contestant, runs in zip(entered, zip(*turns)):
                self.record(case.name, contestant.name, median(ms for ms, _ in runs), runs[-1][1])
        self.check(cases, entered, size)
