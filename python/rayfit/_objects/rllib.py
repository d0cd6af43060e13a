"""RLlib's algorithms."""

from __future__ import annotations

import importlib.util
import inspect
import itertools
import sys
from typing import Any

from .account import Account, Need, Part, amounts, is_a, parts

_MAIN, _RUNNER, _LEARNER = "main process", "env runner", "learner"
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
    # IMPALA sets it by itself.
    is_written = config.num_gpus not in (0, algorithm.get_default_config().num_gpus)
    if is_ignored and is_written and not config.num_gpus_per_learner:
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
    main, *reserved = [Part({})] * built.has_empty_head + built.bundles
    if _ties_runners():
        for index, bundle in enumerate(reserved, 1):
            bundle.index = index if (bundle.role or "").endswith("runner") else None
    learners = [bundle for bundle in reserved if bundle.role == _LEARNER]
    others = [bundle for bundle in reserved if bundle.role != _LEARNER]
    return main.resources, others + [worker for bundle in learners for worker in _inside(config, bundle, len(learners))]


def add(account: Account, config: Any) -> None:
    """An algorithm that runs in its own group."""
    account.needs.append(built := need(account, config))
    # Tune drops an empty first bundle, and the runners still count it.
    is_uniform = all(bundle.resources == built.bundles[0].resources for bundle in built.bundles)
    if built.has_empty_head and built.workers and not is_uniform and _ties_runners():
        account.warn(
            f"with num_cpus_for_main_process=0, each env runner of {built.name} asks for the next worker's bundle",
            "use config.resources(num_cpus_for_main_process=1)",
        )


def _ties_runners() -> bool:
    """Whether each runner asks for the bundle that has its own number, as in newer releases."""
    name = "ray.rllib.env.env_runner_group"
    if importlib.util.find_spec(name) is None:
        return False
    return "pg_offset" in inspect.signature(importlib.import_module(name).EnvRunnerGroup).parameters


def _inside(config: Any, bundle: Part, bundles: int) -> list[Part]:
    """A learners' bundle is for all of them in older releases, and for one with its aggregators in newer ones."""
    sharing = max(1, _count(config, "num_learners", "num_learner_workers") // bundles)
    aggregators = _count(config, "num_aggregator_actors_per_learner") * (bundle.resources.get("CPU", 0) > 0)
    own = {name: (amount - aggregators * (name == "CPU")) / sharing for name, amount in bundle.resources.items()}
    learner = Part(amounts({name: max(amount, 0) for name, amount in own.items()}), role=_LEARNER)
    return [learner] * sharing + [Part({"CPU": 1.0}, role="aggregator", joins_previous=True)] * aggregators


def _count(config: Any, *names: str) -> int:
    """The first of these settings that the release has."""
    return next((getattr(config, name) or 0 for name in names if hasattr(config, name)), 0)


def _roles(algorithm: Any, config: Any) -> list[str]:
    """In the order of `default_resource_request`."""
    evaluation = config.get_evaluation_config_object()

    def starts(*tests: str) -> bool:
        return next((bool(getattr(algorithm, test)(evaluation)) for test in tests if hasattr(algorithm, test)), False)

    roles = [_MAIN] + [_RUNNER] * _count(config, "num_env_runners", "num_rollout_workers")
    if starts("_should_create_evaluation_env_runners", "_should_create_evaluation_rollout_workers"):
        roles += ["evaluation env runner"] * _count(config, "evaluation_num_env_runners", "evaluation_num_workers")
    if starts("_should_create_offline_evaluation_runners"):
        roles += ["offline evaluation runner"] * _count(config, "num_offline_eval_runners")
    if _count(config, "enable_rl_module_and_learner", "_enable_new_api_stack"):
        learners = [_LEARNER] * _count(config, "num_learners", "num_learner_workers")
        roles += learners or ["aggregator"] * _count(config, "num_aggregator_actors_per_learner")
    return roles
