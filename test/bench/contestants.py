"""Who runs the queries, and with what settings."""

import shutil
from dataclasses import dataclass, field

import server
from sessions import CORES


@dataclass
class Contestant:
    name: str
    settings: dict = field(default_factory=dict)
    workers: tuple = (None,)  # the values of parallel_workers to try; the best counts

    @property
    def device(self):
        return self.settings.get("gpusort.device")


def available():
    not_loaded = {"gpusort.enabled": "off", "session_preload_libraries": ""}
    if server.version() >= 17:
        not_loaded["event_triggers"] = "off"
    all_cores = {"max_parallel_workers_per_gather": CORES, "max_parallel_workers": CORES}
    tuning = {"work_mem": f"{min(4096, server.memory_mb() // 8)}MB",
              "parallel_tuple_cost": 0, "parallel_setup_cost": 0}
    most_workers = max(CORES - 1, 2)

    contestants = [
        Contestant("stock", not_loaded),
        Contestant("tuned", {**not_loaded, **all_cores, **tuning},
                   (most_workers // 2, most_workers)),
        Contestant("unsorted", {**not_loaded, "max_parallel_workers_per_gather": 0}),
        Contestant("auto", {"gpusort.device": "auto"}),
    ]
    for device in ["gpu"] * bool(server.gpu_name()) + ["cpu"]:
        contestants += [
            Contestant(device, {"gpusort.device": device}),
            Contestant(f"{device}-all", {"gpusort.device": device, **all_cores}, (most_workers,)),
        ]
    if shutil.which("duckdb"):
        contestants.append(Contestant("duckdb"))
    return {contestant.name: contestant for contestant in contestants}
