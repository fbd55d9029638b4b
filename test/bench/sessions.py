"""Connections to PostgreSQL and DuckDB, through their own shells."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

CORES = len(os.sched_getaffinity(0))
END = "-- end of output --"


class BenchError(Exception):
    pass


class Shell:
    """A shell that stays open, so that a query meets a warm process."""

    def __init__(self, command, echo, environment=None):
        self.echo = echo
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True, env=environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def run(self, sql):
        self.process.stdin.write(f"{sql};\n{self.echo} '{END}'\n")
        self.process.stdin.flush()
        lines = []
        for line in self.process.stdout:
            if line.startswith(END):
                return "".join(lines).strip()
            lines.append(line)
        raise BenchError(f"failed: {sql}")

    def milliseconds(self, sql):
        start = time.perf_counter()
        self.run(sql)
        return (time.perf_counter() - start) * 1000


def options_text(settings):
    return " ".join(f"-c {name}={value}" for name, value in settings.items())


def environment_with(settings):
    inherited = os.environ.get("PGOPTIONS", "")
    return {**os.environ, "PGOPTIONS": f"{inherited} {options_text(settings)}"}


def psql(settings=None):
    return Shell(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1"], "\\echo",
                 environment_with({"client_min_messages": "warning", **(settings or {})}))


def query(sql, settings=None):
    with psql(settings) as session:
        return session.run(sql)


def duckdb():
    shell = Shell(["duckdb", "-batch", "-bail", "-list", "-noheader"], ".print")
    # With its default allocator settings DuckDB is several times slower.
    shell.run(f"SET threads = {CORES}; SET allocator_background_threads = true;"
              "SET allocator_flush_threshold = '100GB';"
              "SET allocator_bulk_deallocation_flush_threshold = '100GB'")
    return shell


def side_by_side(function, items, workers=CORES):
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))
