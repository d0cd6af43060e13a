"""RLlib's algorithms."""

from __future__ import annotations

import itertools
import sys
from typing import Any

from .account import Account, Need, Part, is_a, parts

_MAIN, _RUNNER = "main process", "env runner"
_WORKER_SETTINGS = ("num_env_runners", "num_workers", "num_rollout_workers")


def accepts(thing: object) -> bool:
    return is_a(thing, "ray.rllib", "AlgorithmConfig")


def from_settings(settings: dict[str, Any], algorithm: Any = None) -> Any:
    """The config that a trial's settings stand for, if they are RLlib's."""
    if algorithm is None:
        library = sys.modules.get("ray.rllib.algorithms.algorithm")
        if library is None or "env" not in settings or not any(name in settings for name in _WORKER_SETTINGS):
            return None
        algorithm = library.Algorithm
    config = algorithm.get_default_config().update_from_dict(settings)
    config.algo_class = algorithm
    return config


def need(account: Account, config: Any) -> Need:
    from ray.rllib.algorithms.algorithm import Algorithm

    algorithm = config.algo_class or Algorithm
    factory = algorithm.default_resource_request(config.to_dict())
    bundles = parts([{}] * factory.head_bundle_is_empty + factory.bundles)
    for bundle, role in zip(bundles, itertools.chain(_roles(algorithm, config), itertools.repeat("worker"))):
        bundle.role = role
    name = algorithm.__name__
    is_ignored = getattr(config, "enable_rl_module_and_learner", False) and not config._fake_gpus
    if is_ignored and config.num_gpus and not config.num_gpus_per_learner:
        account.warn(
            f"num_gpus={config.num_gpus} reserves no GPU on RLlib's default API stack, so {name} would learn on CPUs",
            f"use config.learners(num_gpus_per_learner={min(config.num_gpus, 1)}"
            + (f", num_learners={int(config.num_gpus)})" if config.num_gpus > 1 else ")"),
        )
    head = int(factory.head_bundle_is_empty)
    runners = [at - head for at, bundle in enumerate(bundles) if bundle.role == _RUNNER]
    # Fixes are written with today's setting names.
    has_names = runners and hasattr(config, "num_env_runners")
    workers = (runners[0], runners[-1] + 1, bundles[1].resources) if has_names else None
    return Need(name, "algorithm", bundles[head:], factory.strategy, workers=workers, has_empty_head=bool(head))


def crew(account: Account, config: Any) -> tuple[dict[str, float], list[Part]]:
    """What the algorithm counts on in the process that builds it, and the workers that it starts."""
    built = need(account, config)
    main, *workers = [Part({})] * built.has_empty_head + built.bundles
    if hasattr(config, "num_env_runners") and not built.has_empty_head:
        # Each env runner asks for the bundle that has its own number.
        for index, worker in enumerate(workers, 1):
            worker.index = index if worker.role == _RUNNER else None
    return main.resources, workers


def _roles(algorithm: Any, config: Any) -> list[str]:
    """In the order of `default_resource_request`."""

    def count(*names: str) -> int:
        return next((getattr(config, name) or 0 for name in names if hasattr(config, name)), 0)

    evaluation = config.get_evaluation_config_object()

    def starts(*tests: str) -> bool:
        return next((bool(getattr(algorithm, test)(evaluation)) for test in tests if hasattr(algorithm, test)), False)

    roles = [_MAIN] + [_RUNNER] * count("num_env_runners", "num_rollout_workers")
    if starts("_should_create_evaluation_env_runners", "_should_create_evaluation_rollout_workers"):
        roles += ["evaluation env runner"] * count("evaluation_num_env_runners", "evaluation_num_workers")
    if starts("_should_create_offline_evaluation_runners"):
        roles += ["offline evaluation runner"] * count("num_offline_eval_runners")
    if count("enable_rl_module_and_learner", "_enable_new_api_stack"):
        learners = ["learner"] * count("num_learners", "num_learner_workers")
        roles += learners or ["aggregator"] * count("num_aggregator_actors_per_learner")
    return roles
