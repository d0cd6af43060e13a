"""One job of the soak: python job.py KIND GPUS SECONDS NOTES. It notes when it has its GPUs, and when it is done."""

import sys
import time

import ray
from ray.util.placement_group import placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

kind, gpus, seconds, notes = sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), sys.argv[4]


@ray.remote(num_cpus=0, num_gpus=1)
class Worker:
    def work(self, seconds):
        time.sleep(seconds)


ray.init(log_to_driver=False)
options = {}
if kind in ("group", "idle"):
    group = placement_group([{"GPU": 1}] * gpus)
    assert group.wait(600)
    options = {"scheduling_strategy": PlacementGroupSchedulingStrategy(group)}
if kind == "tasks":
    # With no retries, a drained node shows as a failure.
    task = ray.remote(num_cpus=0, num_gpus=1, max_retries=0)(lambda seconds: time.sleep(seconds))
    ray.get([task.remote(seconds) for _ in range(gpus)])
else:
    workers = [Worker.options(**options).remote() for _ in range(0 if kind == "idle" else gpus)]
    ray.get([worker.work.remote(0) for worker in workers])
    since = time.time()
    time.sleep(seconds) if kind == "idle" else ray.get([worker.work.remote(seconds) for worker in workers])
    with open(notes, "w") as file:
        file.write(f"{since} {time.time()}")
