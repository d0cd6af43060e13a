"""Whether time and memory grow in step with the work, from a usual size to ten times that. Run by scripts/bench."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import crowds
from log_scan import STATUS, noise
from measure import Cost, measure, median

RUNS = 3
NODES = (200, 2_000)
# Ten times the work may cost this many times as much: room for sorting, and for the caches' size.
IN_STEP = 15
FLAT = 1.5

Command = Callable[[Path, int], list[str]]


def saved(folder: Path, name: str, text: str) -> str:
    (folder / name).write_text(text)
    return str(folder / name)


def why(make: Callable[[int], str]) -> Command:
    return lambda folder, nodes: ["why", "--json", saved(folder, "input", make(nodes))]


def check(folder: Path, nodes: int) -> list[str]:
    cluster = saved(folder, "cluster.json", crowds.crowded(nodes, 0))
    return ["check", cluster, saved(folder, "serve.json", crowds.serve_config(nodes))]


def plan(folder: Path, nodes: int) -> list[str]:
    return ["plan", saved(folder, "cluster.json", crowds.crowded(nodes, 0))]


def log(folder: Path, nodes: int) -> list[str]:
    block = noise()
    with open(folder / "log", "w") as file:
        file.writelines([block] * (nodes // 2) + [STATUS])
    return ["why", str(folder / "log")]


def all_distinct(nodes: int) -> str:
    return crowds.crowded(nodes, nodes * crowds.DEMANDS_PER_NODE)


# Each with what it must print, and how far its memory may grow.
CASES: list[tuple[str, Command, str, float]] = [
    ("`why`, demands of 40 shapes", why(lambda nodes: crowds.crowded(nodes, 0)), "idle-reservation", IN_STEP),
    ("`why`, every demand different", why(all_distinct), "outgrows-bundle", IN_STEP),
    ("`why` on `ray status -v`", why(crowds.verbose_status), "exceeds-node", IN_STEP),
    ("`why`, one hard packing", why(crowds.hard), '"undecided"', IN_STEP),
    ("`check`, 40 deployments", check, "D39", IN_STEP),
    ("`plan`", plan, "28cpu-4gpu", IN_STEP),
    ("`why` on a log of 100 MB and 1 GB", log, "idle-reservation", FLAT),
]


def cost(command: Command, nodes: int, must_print: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        words = [os.environ["RAYFIT"], *command(Path(folder), nodes)]
        return median([measure(words, must_print) for _ in range(RUNS)])


def main() -> int:
    print("| Case | CPU | At 10x | Ratio | Memory | At 10x | Ratio |\n|---|---|---|---|---|---|---|")
    is_met = True
    for label, command, must_print, most_memory in CASES:
        usual, large = (cost(command, nodes, must_print) for nodes in NODES)
        time, memory = large.cpu_seconds / usual.cpu_seconds, large.mebibytes / usual.mebibytes
        times = f"{usual.cpu_seconds:.2f} s | {large.cpu_seconds:.2f} s | {time:.1f}x"
        print(
            f"| {label} | {times} | {usual.mebibytes:.0f} MiB | {large.mebibytes:.0f} MiB | {memory:.1f}x |", flush=True
        )
        is_met &= time <= IN_STEP and memory <= most_memory
    print(f"The target of at most {IN_STEP}x, and {FLAT}x for a log's memory, is {'met' if is_met else 'MISSED'}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
