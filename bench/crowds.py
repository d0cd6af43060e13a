"""Synthetic full clusters with 50 waiting demands for each node, as snapshots and as `ray status -v`."""

from __future__ import annotations

import json
import random
from typing import Any

Json = dict[str, Any]
DEMANDS_PER_NODE = 50
COMMON_SHAPES = 40
NOW = 1_800_000_000_000
LONG_AGO = NOW - 600_000
GIB = 1 << 30


def node_id(index: int) -> str:
    return f"{index:056x}"[::-1]


def group_id(index: int) -> str:
    return f"{index:036x}"[::-1]


def snapshot(nodes: list[Json], demands: list[Json], groups: list[Json], work: list[Json]) -> str:
    jobs = [{"id": "01000000", "entrypoint": "python train.py", "has_ended": False}]
    tables = {"nodes": nodes, "groups": groups, "work": work, "demands": demands, "jobs": jobs}
    rest = {"ray_version": [2, 61], "taken_at": NOW, "has_unlisted_nodes": False, "dead_nodes": [], "gaps": []}
    return json.dumps({"rayfit_snapshot": 1, "snapshot": {"source": "gcs", **tables, **rest}})


def node(index: int, stocks: Json) -> Json:
    address = f"10.0.{index // 250}.{index % 250}"
    inventory = {"stocks": {**stocks, f"node:{address}": {"total": 1, "free": 1}}, "unlisted": "absent"}
    labels = {"ray.io/node-id": node_id(index), "zone": "abc"[index % 3]}
    return {"id": node_id(index), "address": address, "is_head": index == 0, "labels": labels, "inventory": inventory}


def demand(kind: str, bundles: list[Json], first: int, count: int, **more: Any) -> Json:
    waiters = [{"since": LONG_AGO, "id": f"{first + at:032x}", "name": "Worker", "count": 1} for at in range(count)]
    return {
        "kind": kind,
        "request": {"bundles": bundles, "strategy": "PACK"},
        "count": count,
        "waiters": waiters,
        **more,
    }


def crowded(size: int, distinct: int) -> str:
    """Each node runs a group and ten tasks and actors. `distinct` of the demands are each of a kind of their own."""
    pick = random.Random(0)
    nodes, groups, work = [], [], []
    for index in range(size):
        shapes: list[Json] = [{"CPU": pick.randint(1, 2), "memory": pick.randint(1, 8) * GIB} for _ in range(8)]
        shapes += [{"CPU": 1, "GPU": 1}, {"CPU": 1, "GPU": pick.choice([0.5, 0.75])}]
        here = {"job": "01000000", "node": node_id(index), "since": LONG_AGO}
        for at, shape in enumerate(shapes):
            kind = "task" if at < 4 else "actor"
            work.append({"id": f"{index:016x}{at:016x}", "kind": kind, "name": kind, "resources": shape, **here})
        reserved, is_idle = {"CPU": 8, "GPU": 2}, index % 10 == 0
        unused = reserved if is_idle else {}
        bundle = {"bundle": {"resources": reserved}, "node": node_id(index), "unused": unused}
        state = {"state": "created", "has_tenant": not is_idle, "idle_since": LONG_AGO if is_idle else None}
        groups.append({"id": group_id(index), "bundles": [bundle], "unused": {node_id(index): unused}, **state})
        tenant = {"id": f"{index:032x}"[::-1], "kind": "actor", "inside": {"group": group_id(index), "bundle": 0}}
        work += [] if is_idle else [{**tenant, "name": "Trainer", "resources": reserved, **here}]
        stocks = {}
        for name, total in {"CPU": 28, "GPU": 4, "memory": 128 * GIB + pick.randrange(GIB)}.items():
            free = total - reserved.get(name, 0) - sum(shape.get(name, 0) for shape in shapes)
            stocks[name] = {
                "total": total,
                "free": free,
                "reserved": reserved.get(name, 0),
                "idle": unused.get(name, 0),
            }
        nodes.append(node(index, stocks))

    def common(at: int) -> tuple[str, list[Json]]:
        bundle = {"resources": {"CPU": 2 + at, "GPU": [0, 0.5, 1, 2][at % 4], **({"gpu": 1} if at % 13 == 12 else {})}}
        return ("group", [{"resources": {"CPU": 1}}] + [bundle] * 8) if at % 5 == 0 else ("actor", [bundle])

    def own(at: int, first: int) -> Json:
        home = pick.randrange(size)
        resources = {"CPU": 12, "memory": GIB + at}
        if at % 3 == 0:
            inside = {"group": group_id(home), "bundle": None}
            return demand("actor", [{"resources": {"CPU": 1 + at // 3 % 40_000 / 10_000}}], first, 1, inside=inside)
        pin = [[{"key": "ray.io/node-id", "negated": False, "values": [node_id(home)]}]]
        return demand("actor", [{"resources": resources, "selectors": pin if at % 3 == 1 else []}], first, 1)

    each = (size * DEMANDS_PER_NODE - distinct) // COMMON_SHAPES
    demands = [demand(*common(at), at * each, each) for at in range(COMMON_SHAPES if each else 0)]
    return snapshot(nodes, demands + [own(at, COMMON_SHAPES * each + at) for at in range(distinct)], groups, work)


def hard(size: int) -> str:
    """Bundles of many sizes that would fill the nodes to the brim, three to each, if the sizes allowed it."""
    pick = random.Random(0)
    amounts = [2 * pick.randrange(130_000, 200_000) for _ in range(3 * size)]
    total = sum(amounts) // size + 2 | 1
    nodes = [node(index, {"memory": {"total": total, "free": total}}) for index in range(size)]
    return snapshot(nodes, [demand("group", [{"resources": {"memory": each}} for each in amounts], 0, 1)], [], [])


def verbose_status(size: int) -> str:
    usage = " {0}.0/{0}.0 CPU\n {1}.0/{1}.0 GPU\n"
    count = size * DEMANDS_PER_NODE // COMMON_SHAPES
    return "".join(
        [
            "======== Autoscaler status: 2026-01-05 10:00:00.000000 ========\nNode status\n---\nActive:\n",
            *(f" 1 node_{node_id(index)}\n" for index in range(size)),
            "Pending:\n (no pending nodes)\nRecent failures:\n (no failures)\n\nResources\n---\nTotal Usage:\n",
            usage.format(28 * size, 4 * size),
            "\nTotal Demands:\n",
            *(f" {{'CPU': {2 + at}.0, 'GPU': 1.0}}: {count}+ pending tasks/actors\n" for at in range(COMMON_SHAPES)),
            *(f"\nNode: {node_id(index)}\n Usage:\n  28.0/28.0 CPU\n  4.0/4.0 GPU\n" for index in range(size)),
        ]
    )


def serve_config(size: int) -> str:
    """Forty deployments, with two replicas for each five nodes between them."""
    deployments = [
        {"name": f"D{at}", "num_replicas": size // 100, "ray_actor_options": {"num_cpus": 1 + at % 8}}
        for at in range(COMMON_SHAPES)
    ]
    return json.dumps({"applications": [{"name": "app", "import_path": "app:app", "deployments": deployments}]})
