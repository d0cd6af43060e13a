"""A Tune trial starts four workers, and has bundles for two.

    python examples/story2.py                 hangs, with CPUs free
    rayfit run -- python examples/story2.py   says why
    python examples/story2.py --check         says why before it starts
    python examples/story2.py --fixed         finishes, with the bundles that rayfit gives

It starts a Ray of its own, with 6 declared CPUs.
"""

import sys
import tempfile
from typing import Any

import ray
from ray import tune

import rayfit


class Worker:
    def sample(self) -> int:
        return 1


RemoteWorker = ray.remote(num_cpus=1)(Worker)


def trial(config: dict[str, Any]) -> dict[str, int]:
    workers = [RemoteWorker.remote() for _ in range(4)]
    return {"samples": sum(ray.get([worker.sample.remote() for worker in workers]))}


ray.init("local", num_cpus=6, include_dashboard=False, object_store_memory=100 << 20)
bundles = tune.PlacementGroupFactory([{"CPU": 1}] * (5 if "--fixed" in sys.argv else 3))
if "--check" in sys.argv:
    rayfit.check(bundles, [RemoteWorker] * 4).raise_if_blocked()
with tempfile.TemporaryDirectory() as results:
    (done,) = tune.run(trial, resources_per_trial=bundles, storage_path=results, verbose=0).trials
print("samples:", done.last_result["samples"])
