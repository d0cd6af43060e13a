"""Ray Tune's trials."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from . import data, plain, rllib, train, trial_code
from .account import Account, Need, Part, amounts, descends, is_a, parts

_MOST_VARIANTS = 200


def accepts(thing: object) -> bool:
    return (
        isinstance(thing, Mapping)
        or is_a(thing, "ray.tune", "Tuner", "PlacementGroupFactory")
        or descends(thing, "ray.tune", "Trainable")
        or (callable(thing) and hasattr(thing, "_resources"))
    )


def add(account: Account, thing: Any, runs: object) -> None:
    trainable, space, count, most = _experiment(thing) if is_a(thing, "ray.tune", "Tuner") else (thing, {}, None, None)
    code = trial_code.read(account, trainable)
    _note_datasets(account, thing, code, space)
    is_fixed = not (
        code.may_start_work or isinstance(trainable, type) or _is_rule(getattr(trainable, "_resources", None))
    )
    trials: list[Need] = []
    for settings in [space] if is_fixed else _variants(account, space, count):
        try:
            trial = _trial(account, trainable, settings, code.starts(account, settings) if runs is None else [runs])
        except KeyError as error:
            if is_a(thing, "ray.tune", "Tuner"):
                raise
            raise ValueError(f"its resources depend on the trial's config ({error}); check the Tuner") from error
        trial.count, trial.most = count, most
        # Trials of one size are one kind, which must leave room for the largest run that any of them starts.
        alike = next((known for known in trials if replace(known, starts=trial.starts) == trial), trial)
        if alike is trial:
            trials.append(trial)
        alike.starts += [run for run in trial.starts if run not in alike.starts]
    for number, trial in enumerate(trials, 1):
        trial.name = "a trial" if len(trials) == 1 else f"a trial of kind {number}"
        account.needs += [need for need in [trial, *trial.starts] if need not in account.needs]
    if runs is None and not any(trial.starts or trial.children for trial in trials) and not isinstance(trainable, type):
        account.skip("Actors and tasks that a trial starts. Give them, or its RLlib config, as the second argument.")


def _note_datasets(account: Account, thing: Any, code: trial_code.TrialCode, space: dict[str, Any]) -> None:
    """Records the datasets that trials are given, also through a trainer."""
    given = getattr(getattr(thing, "_local_tuner", None), "trainable", None)
    at_hand = [given, *code.known.values(), *space.values()]
    # Tune puts the search space's datasets in place of a trainer's own.
    replaced = space["datasets"] if train.accepts(given) and isinstance(space.get("datasets"), dict) else {}
    for each in at_hand:
        data.note_all(account, {key: own for key, own in train.datasets(each).items() if key not in replaced})
    for dataset in data.among(at_hand):
        account.reads(dataset)
    if code.may_make_dataset:
        account.skip("A Ray Data dataset that each trial makes. Build it here too, and check [tuner, dataset].")


def _experiment(tuner: Any) -> tuple[Any, dict[str, Any], int | None, int | None]:
    """The trainable, the search space, the number of trials, and how many Tune may run at once."""
    from ray.tune.registry import get_trainable_cls
    from ray.tune.search.variant_generator import _count_spec_samples

    inner = getattr(tuner, "_local_tuner", None)
    if inner is None:
        raise ValueError("a Tuner made through Ray Client lives on the cluster; check its trainable instead")
    trainable, space, config = inner.converted_trainable, inner.param_space or {}, inner._tune_config
    count = _count_spec_samples({"config": space}, config.num_samples) if config.num_samples > 0 else None
    limits = [count, config.max_concurrent_trials, getattr(config.search_alg, "max_concurrent", None)]
    most = min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)
    return get_trainable_cls(trainable) if isinstance(trainable, str) else trainable, space, count, most


def _variants(account: Account, space: dict[str, Any], count: int | None) -> Iterator[dict[str, Any]]:
    from numpy.random import default_rng
    from ray.tune.search.variant_generator import _has_unresolved_values, generate_variants, parse_spec_vars

    if not _has_unresolved_values(space):
        yield space
        return
    is_sampled = bool(parse_spec_vars(space)[1])
    random = default_rng(0)
    rounds = (generate_variants({"config": space}, random_state=random) for _ in range(16 if is_sampled else 1))
    variants = itertools.chain.from_iterable(rounds)
    yield from (spec["config"] for _, spec in itertools.islice(variants, _MOST_VARIANTS))
    if not is_sampled and next(variants, None):
        account.cannot_judge(f"only the first {_MOST_VARIANTS} trials of the grid were checked")


def _is_rule(resources: object) -> bool:
    return callable(resources) and not is_a(resources, "ray.", "PlacementGroupFactory")


def _factory(trainable: Any, settings: dict[str, Any]) -> Any:
    from ray.tune.execution.placement_groups import resource_dict_to_pg_factory

    if isinstance(trainable, type):
        given = trainable.default_resource_request(settings)  # type: ignore[attr-defined]
    elif _is_rule(trainable):
        given = getattr(trainable, "_resources", None)
        given = given(settings) if given is not None and _is_rule(given) else given
    else:
        given = trainable
    if train.is_scaling(given):
        return given.as_placement_group_factory()
    if isinstance(given, Mapping):
        amounts({name: amount for name, amount in given.items() if name != "custom_resources"})
    return resource_dict_to_pg_factory(dict(given or {})) if given is None or isinstance(given, Mapping) else given


def _trial(account: Account, trainable: Any, settings: dict[str, Any], started: list[Any]) -> Need:
    factory = _factory(trainable, settings)
    trial = Need("a trial", "trial", parts(factory.bundles), factory.strategy, is_passing=True)
    trial.has_empty_head = factory.head_bundle_is_empty
    if descends(trainable, "ray.rllib", "Algorithm"):
        started = [rllib.from_settings(settings, trainable)]
    for each in (one for given in started for one in (given if isinstance(given, (list, tuple)) else [given])):
        if rllib.accepts(each):
            trial.main, workers = rllib.crew(account, each)
            trial.children += workers
        elif train.accepts(each):
            run = train.need(account, each)
            run.is_passing = True
            trial.starts.append(run)
        elif data.accepts(each):
            account.reads(each)
        elif plain.is_remote(each):
            trial.children.append(plain.held_by(each))
        elif isinstance(each, Mapping):
            trial.children.append(Part(amounts(each)))
        else:
            raise TypeError(
                "a trial can start an AlgorithmConfig, a ScalingConfig, a trainer, or a list of actor classes"
                f" or bundles; not this {type(each).__name__}"
            )
    trial.children = [child for child in trial.children if child.resources]
    return trial
