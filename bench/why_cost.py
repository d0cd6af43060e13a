"""What live `rayfit why` costs beside `ray status`, on the same cluster in the same run. Run by scripts/bench."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from pathlib import Path

import ray
from measure import measure, median
from ray.cluster_utils import Cluster
from ray.util.placement_group import placement_group

RUNS = 7
TASKS, ACTORS, GROUPS = 10_000, 1_000, 2_500
RAYFIT = os.environ["RAYFIT"]
RAY = str(Path(sys.executable).with_name("ray"))


class Holder:
    def ready(self) -> None:
        pass


def nothing() -> None:
    pass


def compare(label: str, address: str, headline: str) -> tuple[float, float]:
    """Prints one row, and returns how many times more CPU and memory `ray status` takes."""
    why = [RAYFIT, "why", "--address", address]
    deadline = time.monotonic() + 600
    while headline not in subprocess.run(why, capture_output=True, text=True).stdout:
        if time.monotonic() > deadline:
            sys.exit(f"the cluster never showed {headline!r}")
        time.sleep(2)
    status = [RAY, "status", "--address", address]
    runs = [(measure(why, headline), measure(status, "pending placement groups")) for _ in range(RUNS)]
    ours, theirs = median([run[0] for run in runs]), median([run[1] for run in runs])
    cpu, memory = theirs.cpu_seconds / ours.cpu_seconds, theirs.mebibytes / ours.mebibytes
    print(
        f"| {label} | {ours.cpu_seconds * 1000:.1f} ms | {theirs.cpu_seconds * 1000:.0f} ms | {cpu:.0f}x "
        f"| {ours.mebibytes:.1f} MiB | {theirs.mebibytes:.0f} MiB | {memory:.0f}x |",
        flush=True,
    )
    return cpu, memory


def main() -> int:
    os.environ.update(AUTOSCALER_UPDATE_INTERVAL_S="1")
    cluster = Cluster()
    try:
        for cpus, gpus in [(4, 2), (3, 1)]:
            cluster.add_node(num_cpus=cpus, num_gpus=gpus, object_store_memory=80 << 20, include_dashboard=False)
        ray.init(address=cluster.address, log_to_driver=False)
        actor, task = ray.remote(Holder), ray.remote(nothing)
        placement_group([{"GPU": 1}] * 3).wait(60)
        held = [actor.options(num_cpus=cpus).remote() for cpus in (4, 3)]
        ray.get([holder.ready.remote() for holder in held])

        print("| Pending | `why` CPU | `ray status` CPU | Ratio | `why` memory | `ray status` memory | Ratio |")
        print("|---|---|---|---|---|---|---|")
        held += [placement_group([{"GPU": 1}]), actor.options(num_cpus=1).remote(), task.remote()]
        time.sleep(3)  # `ray status` shows the monitor's last round
        small = compare("1 task, 1 actor, 1 group", cluster.address, "1 placement group, 1 actor and 1 task")

        held += [task.remote() for _ in range(TASKS - 1)]
        held += [actor.options(num_cpus=1).remote() for _ in range(ACTORS - 1)]
        held += [placement_group([{"GPU": 1}] if index % 2 else [{"CPU": 2}]) for index in range(GROUPS - 1)]
        headline = f"{GROUPS} placement groups, {ACTORS} actors and {TASKS} tasks"
        large = compare(f"{TASKS:,} tasks, {ACTORS:,} actors, {GROUPS:,} groups", cluster.address, headline)
    finally:
        ray.shutdown()
        cluster.shutdown()
    is_met = small[0] >= 100 and small[1] >= 10 and large[0] >= 20
    print(f"Targets (small: 100x CPU, 10x memory; large: 20x CPU) are {'met' if is_met else 'MISSED'}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
