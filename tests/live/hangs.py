"""Jobs that hang unless their settings are changed: hangs.py SCENARIO [NAME=VALUE]...

A setting is Python, or a Hydra override, so that a test can pass a printed fix as it is.
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import ray
from ray.util.placement_group import placement_group
from work import FOREVER, actor, inside, nap, placed, running


def actors(count=1, gpus=1):
    workers = [actor(num_gpus=gpus) for _ in range(count)]
    ray.get([worker.ping.remote() for worker in workers])


def halves(folder, first):
    """Takes some GPUs, waits until the other job has too, and then asks for two more."""
    held = [actor(num_gpus=1) for _ in range(first)]
    ray.get([worker.ping.remote() for worker in held])
    Path(folder, str(os.getpid())).touch()
    while len(os.listdir(folder)) < 2:
        time.sleep(0.1)
    actors(gpus=2)


def one_then_another(gate):
    """Takes a GPU, notes that it has, and asks for a second once a file exists."""
    _first = running(num_gpus=1)
    Path(f"{gate}.{os.getpid()}").touch()
    while not os.path.exists(gate):
        time.sleep(0.1)
    actors()


def stream():
    ray.get([nap.options(num_cpus=0, num_gpus=1).remote(0.5 + index % 7 / 5) for index in range(2000)])


def group(gpus, gate=None):
    while gate and not os.path.exists(gate):
        time.sleep(0.1)
    assert placement_group([{"GPU": gpus}]).wait(FOREVER)


def hold(gpus, used, until):
    """Reserves GPUs, runs an actor on some of them, and ends once a file exists. It notes when it was placed."""
    reserved = placed([{"GPU": gpus}])
    _worker = used and running(num_gpus=used, **inside(reserved))
    Path(f"{until}.placed").write_text(str(time.time()))
    while not os.path.exists(until):
        time.sleep(0.05)


class Embed:
    def __call__(self, batch):
        return batch


def pool(compute=None):
    compute = compute or ray.data.ActorPoolStrategy(size=2)
    ray.data.range(100, override_num_blocks=4).map_batches(Embed, compute=compute, num_cpus=2).materialize()


def train(num_workers, with_data=False):
    from ray.train import RunConfig, ScalingConfig, get_dataset_shard
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    def loop():
        if with_data:
            list(get_dataset_shard("train").iter_batches())

    compute = ray.data.ActorPoolStrategy(size=1)
    data = ray.data.range(100, override_num_blocks=2).map_batches(Embed, compute=compute, num_gpus=2, batch_size=10)
    DataParallelTrainer(
        loop,
        scaling_config=ScalingConfig(num_workers=num_workers, use_gpu=True),
        run_config=RunConfig(storage_path=tempfile.mkdtemp(dir=os.environ["RAY_TMPDIR"])),
        datasets={"train": data} if with_data else None,
    ).fit()


def verl(**overrides):
    """Makes one group for each node of a pool, under verl's names, and waits for each in turn."""
    gpus, nodes = overrides["trainer.n_gpus_per_node"], overrides["trainer.nnodes"]
    for node in range(nodes):
        name = f"global_poolverl_group_{'_'.join([str(gpus)] * nodes)}:{node}"
        placement_group([{"CPU": 1, "GPU": 1}] * gpus, strategy="STRICT_PACK", name=name).wait(FOREVER)


def crash():
    @ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)
    class Flaky:
        def work(self):
            time.sleep(1.2)
            os._exit(3)

    flaky = Flaky.remote()
    ray.get(flaky.work.remote())


def hog():
    """Old Ray does not retry a task that it has killed if that was its owner's only one, so the driver does."""
    while True:
        with contextlib.suppress(ray.exceptions.OutOfMemoryError):
            ray.get(nap.options(num_cpus=0, resources={"small": 1}).remote())


def bad_environment():
    _worker = actor(runtime_env={"working_dir": "file:///no/such.zip"})
    time.sleep(FOREVER)


def leave_actor():
    running(num_gpus=1, lifetime="detached", name="cache")


def fail():
    raise ValueError(f"cannot log in with {os.environ['DB_PASSWORD']}")


if __name__ == "__main__":
    scenario, *settings = sys.argv[1:]
    ray.init(_node_ip_address="127.0.0.1")
    pairs = (setting.split("=", 1) for setting in settings)
    if scenario in ("pool", "train"):
        import ray.data
    globals()[scenario](**{name: eval(value) for name, value in pairs})
