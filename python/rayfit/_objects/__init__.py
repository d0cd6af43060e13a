"""Turns Ray's objects into an account of what they ask for. Ray's libraries are imported only once given theirs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from . import plain, rllib, serve, train, tune
from .account import Account

_ACCEPTED = """\
  a list of bundles, such as [{"CPU": 8, "GPU": 1}] * 4
  a remote function or an actor class, with or without .options()
  Train: a ScalingConfig or a trainer
  Tune: a Tuner, a PlacementGroupFactory, a with_resources trainable, or a resources_per_trial dict
  RLlib: an AlgorithmConfig
  Serve: a deployment, a bound application or an LLMConfig"""


def describe(
    work: object,
    runs: object,
    strategy: str | None,
    selectors: Sequence[Mapping[str, str]] | None,
    topology: Mapping[str, str] | None,
    application: str,
) -> Account:
    account = Account()
    # Written second, as `placement_group` takes it.
    if isinstance(runs, str) and strategy is None:
        runs, strategy = None, runs
    if runs is not None and not tune.accepts(work):
        raise TypeError("the second argument says what each of Tune's trials starts, so the first must be Tune's")
    if isinstance(work, (list, tuple)) and all(isinstance(bundle, Mapping) for bundle in work):
        account.needs.append(plain.group(work, "PACK" if strategy is None else strategy, selectors))
        plain.set_topology(account.needs[0], topology or {})
    elif strategy is not None or selectors is not None or topology is not None:
        raise TypeError("strategies and bundle_label_selector go with a list of bundles; other objects have their own")
    elif plain.is_remote(work):
        plain.add_remote(account, work)
    elif train.accepts(work):
        account.needs.append(train.need(account, work))
    elif rllib.accepts(work):
        rllib.add(account, work)
    elif serve.accepts(work):
        serve.add(account, work, application)
    elif tune.accepts(work):
        tune.add(account, work, runs)
    else:
        raise TypeError(f"rayfit.check cannot read this {type(work).__name__}. It takes:\n{_ACCEPTED}")
    return account
