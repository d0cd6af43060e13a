"""A run fails and leaves its placement group behind. The next try waits for GPUs that nothing uses.

    python examples/story3.py                 hangs
    rayfit run -- python examples/story3.py   says why; run the command that it gives, and the script finishes
    python examples/story3.py --fixed         finishes, since `rayfit.reserve` leaves nothing behind

It starts a Ray of its own, with 4 declared GPUs.
"""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import ray
from ray.util.placement_group import placement_group

import rayfit


@contextlib.contextmanager
def reserve_and_forget(bundles: list[dict[str, float]]) -> Iterator[Any]:
    group = placement_group(bundles)
    ray.get(group.ready())
    yield group


def train(learning_rate: float) -> None:
    reserve = rayfit.reserve if "--fixed" in sys.argv else reserve_and_forget
    with reserve([{"CPU": 1, "GPU": 1}] * 4):
        if learning_rate > 1:
            raise ArithmeticError("the loss is NaN")
        print("trained")


ray.init("local", num_cpus=8, num_gpus=4, include_dashboard=False, object_store_memory=100 << 20)
try:
    train(learning_rate=10)
except ArithmeticError as error:
    print(f"{error}; trying again", flush=True)
    train(learning_rate=0.01)
