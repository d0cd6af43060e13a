"""Plays seeds, and adds up what came of them."""

import traceback
from collections import Counter

import ray

from . import admissions, chances, fixes, verdicts
from .cases import Generator
from .nodes import Nodes
from .stage import Stage

VERSION = tuple(map(int, ray.__version__.split(".")[:2]))


def play(seed):
    """The results of one cluster's rounds, and how often Ray leaked a bundle, so that the cluster was started again."""
    generated = Generator(seed, VERSION)
    results = []
    has_queue = seed % 3 == 0
    with Nodes(generated.nodes, other_jobs=seed % 2 + 1, has_dashboard=has_queue) as nodes:
        stage = Stage(nodes)
        for round in generated.rounds:
            played = verdicts.play(stage, round)
            fixes.apply_all(stage, played)
            for result in played:
                if result.verdict == "sometimes":
                    outcomes = chances.outcomes(generated.nodes, round.holders, result.case)
                    result.verdict = "rightly sometimes" if outcomes == {True, False} else "needlessly sometimes"
                result.setting = f"seed {seed}\n  " + "\n  ".join(map(str, [*generated.nodes, *round.holders]))
            results += played
        if has_queue:
            demands = [case for each in generated.rounds for case in each.demands]
            for result in admissions.play(stage, demands, seed):
                result.setting, result.is_queued = played[0].setting, True
                results.append(result)
    return results, stage.leaks


def attempt(seed):
    try:
        return play(seed)
    except Exception:
        print(f"seed {seed} did not finish", traceback.format_exc(), flush=True)
        return [], 0


def describe(result):
    findings = [f"{each['severity']}[{each['code']}]: {each['summary']}" for each in result.checked + result.explained]
    return "\n  ".join(
        [result.setting, f"=> {result.case}", f"{result.verdict}, {result.outcome}", *findings, *result.faults]
    )


def decided_share(results):
    results = [result for result in results if not result.is_queued]
    return sum(result.verdict in ("always", "never", "rightly sometimes") for result in results) / max(1, len(results))


def summary(results):
    def listed(counts):
        return ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "none"

    def kind(case):
        return f"{case.kind} inside a group" if getattr(case, "inside", None) is not None else case.kind

    faults, queued = sum(bool(each.faults) for each in results), [each for each in results if each.is_queued]
    results = [result for result in results if not result.is_queued]
    applied = [fix for result in results for fix in result.fixes]
    worked = sum(works for _, works in applied)
    waiting = [result for result in results if result.outcome == "waits"]
    return "\n".join(
        [
            f"Ray {ray.__version__}: {len(results)} cases ({listed(Counter(kind(each.case) for each in results))})",
            f"verdicts: {listed(Counter(f'{each.verdict}/{each.outcome}' for each in results))}",
            f"always, never or rightly sometimes: {decided_share(results):.1%}",
            f"never placed alone, but placed beside others that wait: {sum(r.was_placed_in_company for r in results)}",
            f"causes: {listed(Counter(code for each in waiting for code in {f['code'] for f in each.explained}))}",
            f"fixes: {worked} of {len(applied)} worked ({listed(Counter(name for name, _ in applied))})",
            f"the queue: {listed(Counter(f'{each.verdict}/{each.outcome}' for each in queued))}",
            f"cases with a fault: {faults}",
        ]
    )
