#!/usr/bin/env python3
"""Generate a seeded scale-up problem as JSON on stdout.

    {"node_types": [{"name", "resources", "min_workers", "max_workers", "cost"}],
     "nodes":      [{"type", "available"}],
     "demands":    [{"resources", "count"}],
     "groups":     [{"strategy", "bundles"}]}

Memory is in bytes, cost is per node-hour, and the worker limits count the nodes
that already run. Every problem is satisfiable, because the limits come from a
packing built here. GPU fractions are 1/4 and 1/2 and free GPUs are whole, so a
set of requests fits a node's devices exactly when it fits the node's sums.
"""

from __future__ import annotations

import argparse
import json
import random
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

Resources = dict[str, float]
GIB = 2**30
ACCELERATOR_SHARE = 0.001  # what Ray requests for accelerator_type=...
STRATEGIES = ("PACK", "PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD")


@dataclass(frozen=True)
class Machine:
    name: str
    cpus: int
    gib: int
    cost: float
    gpus: int = 0
    accelerator: str = ""

    def resources(self) -> Resources:
        total: Resources = {"CPU": self.cpus, "memory": self.gib * GIB}
        if self.gpus:
            total["GPU"] = self.gpus
            total[f"accelerator_type:{self.accelerator}"] = 1
        return total


@dataclass(frozen=True)
class Size:
    types: tuple[int, int]
    shapes: tuple[int, int]
    nodes: tuple[int, int]
    groups: tuple[int, int]
    requests: int


SIZES = {
    "small": Size((5, 10), (3, 6), (0, 3), (0, 2), 20),
    "medium": Size((8, 16), (10, 20), (100, 100), (10, 10), 1_000),
    "large": Size((12, 20), (25, 40), (1_000, 1_000), (50, 50), 10_000),
    "huge": Size((20, 20), (50, 50), (2_000, 2_000), (200, 200), 100_000),
}

# Shapes and prices approximate public on-demand cloud lists.
CPU_MACHINES = [
    Machine(f"{family}-{cpus}", cpus, cpus * gib, round(cpus * price, 3))
    for family, gib, price in (
        ("compute", 2, 0.0425),
        ("general", 4, 0.048),
        ("memory", 8, 0.063),
    )
    for cpus in (4, 8, 16, 32, 64)
]
GPU_MACHINES = [
    Machine("t4x1-4", 4, 16, 0.526, 1, "T4"),
    Machine("t4x1-16", 16, 64, 1.204, 1, "T4"),
    Machine("t4x4", 48, 192, 3.912, 4, "T4"),
    Machine("l4x1", 8, 32, 0.978, 1, "L4"),
    Machine("l4x4", 48, 192, 4.602, 4, "L4"),
    Machine("a10gx1", 8, 32, 1.212, 1, "A10G"),
    Machine("a10gx4", 48, 192, 5.672, 4, "A10G"),
    Machine("a10gx8", 192, 768, 16.288, 8, "A10G"),
    Machine("v100x1", 8, 61, 3.06, 1, "V100"),
    Machine("v100x4", 32, 244, 12.24, 4, "V100"),
    Machine("a100x8", 96, 1152, 21.958, 8, "A100"),
    Machine("h100x8", 192, 2048, 55.04, 8, "H100"),
]


def copies(free: Resources, request: Resources) -> int:
    """How many times `request` fits into `free`."""
    return min(int(free.get(key, 0) / need + 1e-9) for key, need in request.items())


def summed(bundles: list[Resources]) -> Resources:
    total: Resources = {}
    for bundle in bundles:
        for key, amount in bundle.items():
            total[key] = round(total.get(key, 0) + amount, 4)
    return total


def hosts(machines: list[Machine], request: Resources) -> list[Machine]:
    """Machines that can hold the request, without GPUs where that is possible."""
    able = [m for m in machines if copies(m.resources(), request)]
    return [m for m in able if not m.gpus] or able


def draw_shape(rng: random.Random, machines: list[Machine]) -> Resources:
    accelerators = [m.accelerator for m in machines if m.gpus]
    while True:
        shape: Resources = {"CPU": rng.choice((0.5, 1, 1, 1, 2, 2, 4, 4, 8, 16))}
        if rng.random() < 0.6:
            shape["memory"] = int(shape["CPU"] * rng.choice((1, 2, 3, 4, 6, 8)) * GIB)
        if accelerators and rng.random() < 0.4:
            shape["GPU"] = rng.choice((0.25, 0.5, 1, 1, 1, 1, 2, 4))
            if rng.random() < 0.4:
                shape[f"accelerator_type:{rng.choice(accelerators)}"] = ACCELERATOR_SHARE
        if hosts(machines, shape):
            return shape


def draw_group(rng: random.Random, machines: list[Machine], most: int) -> dict[str, Any]:
    """Equal workers, half of the time led by a one-CPU coordinator."""
    strategy = rng.choice(STRATEGIES)
    while True:
        bundles = [draw_shape(rng, machines)] * rng.randint(2, most)
        if rng.random() < 0.5:
            bundles.insert(0, {"CPU": 1})
        if strategy != "STRICT_PACK" or hosts(machines, summed(bundles)):
            return {"strategy": strategy, "bundles": bundles}


def draw_node(rng: random.Random, machine: Machine) -> dict[str, Any]:
    """A running node. Most are full, as they are when demand is queueing."""
    free = machine.resources()
    share = 0.0 if rng.random() < 0.8 else rng.uniform(0.05, 0.5)
    free["CPU"] = int(machine.cpus * share)
    free["memory"] = int(machine.gib * rng.uniform(0.1, 0.7)) * GIB
    if machine.gpus:
        free["GPU"] = int(machine.gpus * share)
    return {"type": machine.name, "available": free}


def plant(
    rng: random.Random,
    machines: list[Machine],
    demands: list[dict[str, Any]],
    groups: list[dict[str, Any]],
) -> Counter[str]:
    """Pack everything first-fit on new nodes of random types; count them by type."""
    batches: list[tuple[Resources, int, int | None]] = [(d["resources"], d["count"], None) for d in demands]
    for index, group in enumerate(groups):
        if group["strategy"] == "STRICT_PACK":
            batches.append((summed(group["bundles"]), 1, None))
        else:
            apart = index if group["strategy"] == "STRICT_SPREAD" else None
            batches.extend((bundle, 1, apart) for bundle in group["bundles"])
    batches.sort(key=lambda b: (-b[0].get("GPU", 0), -b[0]["CPU"]))

    used: Counter[str] = Counter()
    opened: list[tuple[Resources, set[int]]] = []
    for request, left, apart in batches:
        candidates = hosts(machines, request)
        position = 0
        while left:
            if position == len(opened):
                machine = rng.choice(candidates)
                used[machine.name] += 1
                opened.append((machine.resources(), set()))
            free, members = opened[position]
            position += 1
            taken = 0 if apart in members else min(left, copies(free, request))
            if taken:
                left -= taken
                for key, need in request.items():
                    free[key] -= need * taken
                if apart is not None:
                    members.add(apart)
        opened = [node for node in opened if node[0]["CPU"] > 0]
    return used


def generate(size: Size, seed: int, tight: bool, gpus: bool) -> dict[str, Any]:
    rng = random.Random(seed)
    type_count = rng.randint(*size.types)
    gpu_count = type_count // 2 if gpus else 0
    machines = rng.sample(CPU_MACHINES, min(type_count - gpu_count, len(CPU_MACHINES)))
    machines += rng.sample(GPU_MACHINES, gpu_count)

    most = 4 if size.requests < 100 else 16
    groups = [draw_group(rng, machines, most) for _ in range(rng.randint(*size.groups))]
    shape_count = rng.randint(*size.shapes)
    drawn = (draw_shape(rng, machines) for _ in range(10 * shape_count))
    shapes = list({json.dumps(s, sort_keys=True): s for s in drawn}.values())[:shape_count]
    # Small shapes are the numerous ones.
    weights = [rng.uniform(0.2, 1) / (s["CPU"] + 4 * s.get("GPU", 0)) ** 0.5 for s in shapes]
    singles = size.requests - sum(len(g["bundles"]) for g in groups)
    counts = Counter(rng.choices(range(len(shapes)), weights, k=singles))
    demands = [{"resources": shapes[i], "count": n} for i, n in sorted(counts.items())]

    nodes = [draw_node(rng, rng.choice(machines)) for _ in range(rng.randint(*size.nodes))]
    running = Counter(node["type"] for node in nodes)
    planted = plant(rng, machines, demands, groups)
    floor = rng.choice((0, 0, 0, 1))

    node_types = []
    for machine in machines:
        minimum = floor if machine is machines[0] else 0
        room = planted[machine.name] if tight else size.requests
        node_types.append(
            {
                "name": machine.name,
                "resources": machine.resources(),
                "min_workers": minimum,
                "max_workers": max(minimum, running[machine.name] + room),
                "cost": machine.cost,
            }
        )
    return {"node_types": node_types, "nodes": nodes, "demands": demands, "groups": groups}


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate a scale-up problem.")
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tight", action="store_true", help="allow only the nodes of one known packing")
    parser.add_argument("--no-gpus", action="store_true", help="CPU node types only")
    args = parser.parse_args()
    json.dump(generate(SIZES[args.size], args.seed, args.tight, not args.no_gpus), sys.stdout)
    print()


if __name__ == "__main__":
    main()
