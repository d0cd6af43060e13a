"""One round: rayfit's verdict on each demand, then Ray's, then rayfit's reasons for those that wait."""

import time
from dataclasses import dataclass, field

import rayfit

from .stage import PATIENCE
from .submit import REMOTES, Submitted

# Ray retries a group at least once a second, and `why` suspects nothing before 3 s.
WATCH = 4
# Only then is an idle group offered for removal.
IDLE_AGE = 10.5
NO_REASON = {"fits", "need-more-input", "undecided"}


@dataclass
class Result:
    case: object
    verdict: str
    checked: list
    # placed, waits, or refused by Ray
    outcome: str = None
    explained: list = field(default_factory=list)
    was_placed_in_company: bool = False
    is_queued: bool = False
    setting: str = ""
    fixes: list = field(default_factory=list)
    faults: list = field(default_factory=list)


def ask(stage, case):
    arguments = stage.arguments(case)
    if case.kind == "group":
        report = rayfit.check(arguments.pop("bundles"), **arguments)
    else:
        report = rayfit.check(REMOTES[case.kind].options(**arguments))
    result = Result(case, report.workloads[0].json["placed_now"], report.json["findings"])
    if result.verdict == "always" and not report.ok:
        result.faults.append("called always, beside a finding that blocks it")
    if result.verdict in ("never", "sometimes") and not report.findings:
        result.faults.append(f"called {result.verdict}, with no finding")
    return result


def play(stage, round):
    stage.holders = round.holders
    stage.fill()
    filled_at = time.monotonic()
    stage.wait_for_rayfit()
    results = [ask(stage, case) for case in round.demands]
    for result in (result for result in results if result.verdict != "never"):
        patience = PATIENCE if result.verdict == "always" or result.case.kind != "group" else WATCH
        if stage.places(result.case, patience=patience):
            result.outcome = "placed"
    has_idle_group = any(holder.kind == "group" and not holder.tenants for holder in round.holders)
    unplaced = [result for result in results if not result.outcome]
    watch(stage, unplaced, filled_at + IDLE_AGE * has_idle_group)
    # A group that a raylet refuses holds its other bundles for a moment at each try, which can steer another
    # demand to a better node. The verdict was on the cluster without it.
    for result in (result for result in unplaced if result.verdict == "never" and result.outcome == "placed"):
        watch(stage, [result], 0)
        result.was_placed_in_company = result.outcome != "placed"
    for result in results:
        if result.verdict == "always" and result.outcome != "placed":
            result.faults.append("called always, and not placed")
        if result.verdict == "never" and result.outcome == "placed":
            result.faults.append("called never, and placed")
    return results


def watch(stage, results, at_least_until):
    """What is not placed takes no room, so all of it can be watched at once."""
    submitted = [Submitted(result.case.kind, stage.arguments(result.case)) for result in results]
    # An actor that is placed shows it only once its process has started. This one started later.
    control = Submitted("actor", {"num_cpus": 0})
    assert control.is_placed_within(PATIENCE)
    control.withdraw()
    time.sleep(max(WATCH, at_least_until - time.monotonic()))
    for result, each in zip(results, submitted):
        result.outcome = "placed" if each.is_placed() else "refused" if each.has_failed() else "waits"
    waiting = [(result, each) for result, each in zip(results, submitted) if result.outcome == "waits"]
    if all(result.outcome != "placed" for result in results):
        explain(stage, waiting)
    for each in submitted:
        each.withdraw()
    stage.settle()


def explain(stage, waiting):
    # A group that fails on a raylet holds its other bundles for a moment at each try, so a look can catch those.
    for _ in range(3):
        findings = stage.nodes.ask("why", "--json")["findings"]
        for result, each in waiting:
            result.explained = [
                {**finding, "fixes": [fix for fix in finding["fixes"] if position in fix.get("helps", [position])]}
                for finding in findings
                for position, row in enumerate(finding["waiting"])
                if each.id in [*row["ids"], *row["names"]]
            ]
        unexplained = [result for result, _ in waiting if {each["code"] for each in result.explained} <= NO_REASON]
        if not unexplained:
            break
        time.sleep(1)
    for result in unexplained:
        if all(each["code"] == "fits" for each in result.explained):
            result.faults.append("waits, and `why` says that it fits, or nothing")
