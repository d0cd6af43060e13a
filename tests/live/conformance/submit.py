"""Cases as Ray's own calls, and what became of them."""

import os
import secrets
import time
from pathlib import Path

import ray
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy, PlacementGroupSchedulingStrategy

NODE_ID = "ray.io/node-id"


def stay(flag):
    Path(f"{flag}.started").touch()
    while not os.path.exists(f"{flag}.ended"):
        time.sleep(0.05)


class Actor:
    def __init__(self, flag):
        Path(f"{flag}.started").touch()

    def ping(self):
        pass


# Sent by value, so that workers need not import the harness.
ray.cloudpickle.register_pickle_by_value(__import__(__name__, fromlist=[""]))
REMOTES = {"task": ray.remote(max_calls=0, max_retries=0)(stay), "actor": ray.remote(Actor)}


def labels(selector, ids):
    return {key: ids[value] if key == NODE_ID else value for key, value in selector.items()}


def arguments(case, ids, home=None):
    """For `placement_group` or `.options`. `home` is the group that the work runs inside."""
    if case.kind == "group":
        selectors = case.selectors and {"bundle_label_selector": [labels(each, ids) for each in case.selectors]}
        topology = {"topology_strategy": {case.same_label: "STRICT_PACK", NODE_ID: case.strategy}}
        return {
            "bundles": case.bundles,
            **(topology if case.same_label else {"strategy": case.strategy}),
            **(selectors or {}),
        }
    custom = dict(case.resources)
    options = {"num_cpus": custom.pop("CPU", 0), "num_gpus": custom.pop("GPU", 0), "memory": custom.pop("memory", None)}
    for name in [name for name in custom if name.startswith("accelerator_type:")]:
        options["accelerator_type"] = name.split(":")[1]
        del custom[name]
    if case.selectors:
        first, *fallbacks = (labels(each, ids) for each in case.selectors)
        options["label_selector"] = first
        options |= {"fallback_strategy": [{"label_selector": each} for each in fallbacks]} if fallbacks else {}
    if case.affinity is not None:
        options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(ids[case.affinity], soft=False)
    if home:
        options["scheduling_strategy"] = PlacementGroupSchedulingStrategy(home, case.bundle)
    return {**options, "resources": custom}


class Submitted:
    """Once placed, it keeps its resources until it is withdrawn."""

    def __init__(self, kind, arguments):
        self.kind, self.refusal, self.handle, self.result = kind, None, None, None
        self.job = ray.get_runtime_context().get_job_id()
        self.id = f"task-{secrets.token_hex(6)}"
        self.flag = os.path.join(os.environ["RAY_TMPDIR"], self.id)
        try:
            if kind == "group":
                self.handle = placement_group(**arguments)
                self.id = self.handle.id.hex()
            elif kind == "actor":
                self.handle = REMOTES[kind].options(**arguments).remote(self.flag)
                self.id, self.result = self.handle._actor_id.hex(), self.handle.ping.remote()
            else:
                self.handle = self.result = REMOTES[kind].options(**arguments, name=self.id).remote(self.flag)
        except (TypeError, ValueError) as error:
            self.refusal = str(error)

    def is_placed(self):
        if self.kind == "group" and self.handle:
            return placement_group_table(self.handle)["state"] == "CREATED"
        return os.path.exists(f"{self.flag}.started")

    def has_failed(self):
        """Ray refuses some demands at once, and fails others instead of keeping them waiting."""
        has_result = self.result is not None and ray.wait([self.result], timeout=0)[0]
        return bool(self.refusal or (has_result and not self.is_placed()))

    def is_placed_within(self, seconds):
        deadline = time.monotonic() + seconds
        while not self.is_placed() and not self.has_failed() and time.monotonic() < deadline:
            time.sleep(0.03)
        return self.is_placed()

    def withdraw(self):
        if self.handle is None:
            return
        if self.kind == "group":
            remove_placement_group(self.handle)
        elif self.kind == "actor":
            ray.kill(self.handle)
        else:
            Path(f"{self.flag}.ended").touch()
            if not self.is_placed():
                ray.cancel(self.handle)
        self.handle = self.result = None
