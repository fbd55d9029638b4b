"""The machine, and the sandbox's server on it."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from sessions import CORES, query

SANDBOX = Path(__file__).resolve().parents[1] / "sandbox"


def memory_mb():
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and limit.read_text().strip().isdigit():
        total = min(total, int(limit.read_text()))
    return total >> 20


@functools.cache
def version():
    return int(query("SHOW server_version_num")) // 10000


@functools.cache
def gpu_name():
    if not shutil.which("nvidia-smi"):
        return ""
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    found = re.match(r"GPU 0: (.*?) \(", listing)
    return found[1] if found else ""


def describe():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [f"PostgreSQL {version()}", f"{CORES} cores" + (f" of {model[1]}" if model else ""),
             gpu_name()]
    return ", ".join(filter(None, parts))


def restart():
    subprocess.run([SANDBOX, "restart"], check=True)


def await_devices():
    """While a GPU is starting, "auto" sorts on the CPU."""
    while query("SELECT bool_or(state = 'starting') FROM gpusort_devices") == "t":
        pass


def prepare():
    """Makes room for the tables and the workers.  All else stays at its default."""
    wanted = {"shared_buffers": min(memory_mb() // 4, 16384) * 128,
              "max_worker_processes": CORES + 8}
    if any(query(f"SELECT setting FROM pg_settings WHERE name = '{name}'") != str(value)
           for name, value in wanted.items()):
        for name, value in wanted.items():
            query(f"ALTER SYSTEM SET {name} = {value}")
        restart()
    query("CREATE EXTENSION IF NOT EXISTS pg_prewarm; CREATE EXTENSION IF NOT EXISTS gpusort")
