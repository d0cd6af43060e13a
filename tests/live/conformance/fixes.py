"""Applies each fix that `check` or `why` offered, and sees whether Ray then places the demand."""

import dataclasses
import functools
import json
import re
from collections import defaultdict
from types import SimpleNamespace

from rig import rayfit as run

import rayfit

from .stage import PATIENCE
from .submit import Submitted, arguments

CALLS = {"placement_group": lambda bundles, **rest: {"bundles": bundles, **rest}, "work": SimpleNamespace(options=dict)}


def promise(fix):
    """In which state of the cluster a fix is said to work, if in any."""
    if "outlook" in fix:
        return {"placed-now": "now", "placed-once-free": "emptied"}.get(fix["outlook"])
    return "now" if "place it now" in fix["summary"] else "emptied" if "(checked" in fix["summary"] else None


def record(result, fix, works):
    result.fixes.append((fix.get("change", fix["kind"]), works))
    if not works:
        result.faults.append(f"a fix did not work: {fix['summary']} {fix.get('python', '')}")


def apply_all(stage, results):
    offered = [
        (result, fix) for result in results for finding in result.checked + result.explained for fix in finding["fixes"]
    ]
    ids = stage.holder_ids()
    rewrites, releases, growths, nodes = defaultdict(list), defaultdict(list), defaultdict(dict), defaultdict(dict)
    for result, fix in offered:
        if result.case.kind != "group" and fix.get("python", "").startswith("placement_group("):
            # `why` has seen all that waits in the group, and `check` only one demand.
            asker = None if "change" in fix else id(result)
            growths[promise(fix)].setdefault(result.case.inside, defaultdict(list))[asker].append(
                (result, {**fix, "change": "grow-group"})
            )
        elif fix["kind"] == "add-nodes":
            nodes[promise(fix)].setdefault((fix["count"], json.dumps(fix["resources"])), []).append((result, fix))
        elif fix["kind"] in ("end-work", "remove-groups"):
            releases[fix["kind"], frozenset(ids[each] for each in fix["ids"])].append((result, fix))
        elif fix["kind"] == "stop-jobs":
            theirs = frozenset(index for index, held in stage.held.items() if held[0].job in fix["jobs"])
            releases[fix["kind"], theirs].append((result, fix))
        elif "rayfit.reserve" in fix.get("python", ""):
            rewrites["reserve"].append((result, fix))
        elif "python" in fix and promise(fix):
            rewrites[promise(fix)].append((result, fix))

    rewrite(stage, rewrites["now"])
    add_nodes(stage, nodes["now"])
    for (kind, indexes), fixes in releases.items():
        stage.fill()
        release(stage, kind, indexes)
        resubmit(stage, fixes)
    for index, by_asker in growths["now"].items():
        stage.fill()
        stage.release([index])
        grow(stage, index, by_asker)
    stage.release(list(stage.held))
    for index, by_asker in growths["emptied"].items():
        grow(stage, index, by_asker)
    rewrite(stage, rewrites["emptied"])
    add_nodes(stage, nodes["emptied"] | nodes[None])
    for result, fix in rewrites["reserve"]:
        record(result, {**fix, "change": "reserve"}, reserves(stage, fix["python"]))


def rewrite(stage, fixes):
    tried = {}
    for result, fix in fixes:
        code, key = fix["python"], (id(result), fix["python"])
        if key not in tried:
            tried[key] = stage.places(result.case, functools.partial(rewritten, stage.nodes, code))
        record(result, fix, tried[key])


def rewritten(nodes, code, arguments):
    code = nodes.with_current_ids(code)
    return arguments | eval(f"work{code}", CALLS) if code.startswith(".") else eval(code, CALLS)


def add_nodes(stage, by_size):
    for (count, resources), fixes in by_size.items():
        with stage.nodes.grown(count, json.loads(resources)):
            resubmit(stage, fixes)


def resubmit(stage, fixes):
    for result, fix in fixes:
        record(result, fix, stage.places(result.case))


def release(stage, kind, indexes):
    if kind == "remove-groups":
        groups = [stage.held[index][0].id for index in indexes]
        removal = run("reclaim", *groups, "--yes", "--address", stage.nodes.address)
        assert removal.returncode == 0, removal.stdout + removal.stderr
    stage.release(indexes)


def grow(stage, index, by_asker):
    for fixes in by_asker.values():
        try_grown(stage, stage.holders[index], fixes)


def try_grown(stage, old, fixes):
    """The new group must hold the old one's actors and all that waited inside it. Tasks take turns."""
    asked = eval(fixes[0][1]["python"], CALLS)
    added = dict(list(enumerate(asked["bundles"]))[len(old.bundles) :])
    group = Submitted("group", asked)
    is_placed = group.is_placed_within(PATIENCE)
    staying = []

    def starts(case):
        own = [index for index, bundle in added.items() if bundle == case.resources]
        if case.bundle < 0 and own and "own bundle's index" in fixes[0][1]["summary"]:
            case = dataclasses.replace(case, bundle=own[0])
            if case.kind == "actor":
                del added[own[0]]
        submitted = Submitted(case.kind, arguments(case, stage.nodes.ids, group.handle))
        has_started = submitted.is_placed_within(PATIENCE)
        staying.append(submitted) if case.kind == "actor" else submitted.withdraw()
        return has_started

    is_placed = is_placed and all(starts(tenant) for tenant in old.tenants if tenant.kind == "actor")
    for result, fix in sorted(fixes, key=lambda each: each[0].case.kind):
        record(result, fix, is_placed and starts(result.case))
    for each in [*staying, group]:
        each.withdraw()
    stage.settle()


def reserves(stage, code):
    stage.wait_for_rayfit()
    try:
        with eval(re.fullmatch(r"with (.*)\) as group:", code)[1] + f", timeout={PATIENCE})", {"rayfit": rayfit}):
            return True
    except rayfit.Error:
        return False
    finally:
        stage.settle()
