#!/usr/bin/env python3
"""Plan problems from gen.py with the installed Ray's autoscaler v2 scheduler.

No cluster is started. One JSON line is printed per file:
{"launch": {type: count}, "cost", "unplaced", "cpu_seconds"}. `unplaced` counts
requests, and all bundles of a refused group. `cpu_seconds` covers the one
scheduling call only. Past the CPU limit the line is {"timed_out", "cpu_seconds"}.
"""

from __future__ import annotations

import argparse
import json
import signal
import time
from pathlib import Path
from typing import Any

from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.schema import AutoscalerInstance
from ray.core.generated import autoscaler_pb2 as pb
from ray.core.generated.instance_manager_pb2 import Instance, NodeKind

Json = dict[str, Any]


class OutOfTime(BaseException):
    """Not an Exception, so that no handler inside Ray swallows it."""


def running_node(index: int, node: Json, total: dict[str, float]) -> AutoscalerInstance:
    node_id = index.to_bytes(28, "big")
    name = f"node-{index}"
    return AutoscalerInstance(
        cloud_instance_id=name,
        ray_node=pb.NodeState(
            node_id=node_id,
            instance_id=name,
            ray_node_type_name=node["type"],
            total_resources=total,
            available_resources=node["available"],
            status=pb.NodeStatus.RUNNING,
        ),
        im_instance=Instance(
            instance_id=name,
            instance_type=node["type"],
            node_id=node_id.hex(),
            node_kind=NodeKind.WORKER,
            status=Instance.RAY_RUNNING,
        ),
    )


def gang(index: int, group: Json) -> pb.GangResourceRequest:
    """Encode a group as the GCS does: only strict strategies carry a constraint."""
    label = {"label_name": f"_PG_{index:036x}", "label_value": ""}
    constraints = {
        "STRICT_PACK": [pb.PlacementConstraint(affinity=label)],
        "STRICT_SPREAD": [pb.PlacementConstraint(anti_affinity=label)],
    }.get(group["strategy"], [])
    requests = [
        pb.ResourceRequest(resources_bundle=bundle, placement_constraints=constraints) for bundle in group["bundles"]
    ]
    return pb.GangResourceRequest(requests=requests, bundle_selectors=[pb.BundleSelector(resource_requests=requests)])


def build_request(problem: Json, prefer_cheap: bool) -> SchedulingRequest:
    types = {t["name"]: t for t in problem["node_types"]}
    dearest_first = sorted(types, key=lambda name: -types[name]["cost"])
    return SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs={
            name: NodeTypeConfig(
                name=name,
                min_worker_nodes=t["min_workers"],
                max_worker_nodes=t["max_workers"],
                resources=t["resources"],
                priority=dearest_first.index(name) if prefer_cheap else 0,
            )
            for name, t in types.items()
        },
        current_instances=[
            running_node(i, node, types[node["type"]]["resources"]) for i, node in enumerate(problem["nodes"])
        ],
        resource_requests=[
            pb.ResourceRequestByCount(request=pb.ResourceRequest(resources_bundle=d["resources"]), count=d["count"])
            for d in problem["demands"]
        ],
        gang_resource_requests=[gang(i, g) for i, g in enumerate(problem["groups"])],
    )


def plan(problem: Json, cpu_limit: float, prefer_cheap: bool = False) -> Json:
    request = build_request(problem, prefer_cheap)
    start = time.process_time()

    # Polled on a wall timer, because a CPU timer makes process_time() coarse.
    def watch(_signal: int, _frame: object) -> None:
        if time.process_time() - start > cpu_limit:
            raise OutOfTime

    signal.signal(signal.SIGALRM, watch)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
        reply = ResourceDemandScheduler().schedule(request)
    except OutOfTime:
        return {"timed_out": True, "cpu_seconds": round(time.process_time() - start, 4)}
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    spent = time.process_time() - start

    launch = dict(sorted((r.instance_type, r.count) for r in reply.to_launch))
    cost = sum(t["cost"] * launch.get(t["name"], 0) for t in problem["node_types"])
    bundles = sum(len(g.requests) for g in reply.infeasible_gang_resource_requests)
    return {
        "launch": launch,
        "cost": round(cost, 4),
        "unplaced": len(reply.infeasible_resource_requests) + bundles,
        "cpu_seconds": round(spent, 4),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Plan with Ray's autoscaler v2.")
    parser.add_argument("problems", nargs="+", type=Path)
    parser.add_argument("--cpu-limit", type=float, default=60, help="seconds per problem")
    parser.add_argument("--prefer-cheap", action="store_true", help="give cheaper types a higher priority")
    args = parser.parse_args()
    for path in args.problems:
        problem = json.loads(path.read_text())
        print(json.dumps(plan(problem, args.cpu_limit, args.prefer_cheap)), flush=True)


if __name__ == "__main__":
    main()
