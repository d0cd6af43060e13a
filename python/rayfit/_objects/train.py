"""Ray Train, v1 and v2."""

from __future__ import annotations

from typing import Any

from .account import Account, Need, amounts, is_a, parts


def is_scaling(thing: object) -> bool:
    return is_a(thing, "ray.", "ScalingConfig")


def accepts(thing: object) -> bool:
    return is_scaling(thing) or is_a(thing, "ray.train", "BaseTrainer", "DataParallelTrainer")


def need(account: Account, thing: Any) -> Need:
    scaling = thing if is_scaling(thing) else thing.scaling_config
    name = "the Train run" if is_scaling(thing) else type(thing).__name__
    if getattr(thing, "datasets", None):
        account.skip("Ray Data's tasks, which need CPUs outside the workers' bundles.")
    each = amounts(scaling._resources_per_worker_not_none)
    if any(base.__module__.startswith("ray.train.v2") for base in type(scaling).__mro__):
        return _v2(account, name, scaling, each)
    factory = scaling.as_placement_group_factory()
    bundles, count = parts(factory.bundles), scaling.num_workers or 0
    workers = (len(bundles) - count, len(bundles), each) if 0 < count <= len(bundles) else None
    return Need(name, "train" if workers else "trial", bundles, factory.strategy, workers=workers)


def _v2(account: Account, name: str, scaling: Any, each: dict[str, float]) -> Need:
    """It makes its group in the controller, and offers no factory. An elastic run starts at its least."""
    count = getattr(scaling, "min_workers", scaling.num_workers)
    if not count:
        return Need(name, "remote", parts([{}]))
    if getattr(scaling, "topology", None):
        account.skip("Whether the TPU workers find a whole slice of their topology.")
    selectors = scaling._label_selector_per_worker(count) if hasattr(scaling, "_label_selector_per_worker") else None
    return Need(name, "train", parts([each] * count, selectors), scaling.placement_strategy, workers=(0, count, each))
