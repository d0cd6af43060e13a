"""Whether a "sometimes" is right: by brute force, both outcomes must follow from what Ray keeps hidden.

Hidden are the order of its hash tables, the node that a task is submitted from, and the devices of all but actors.
So is its release: after a raylet refuses a group, new Ray tries the other nodes, and old Ray the same one.
"""

import itertools
import math

from .cases import Free

BUILT_IN = ("CPU", "GPU", "memory")


def outcomes(nodes, holders, case):
    if getattr(case, "inside", None) is not None:
        return set()
    seen = set()
    for free in itertools.product(*(layouts(node, holders) for node in nodes)):
        seen |= (of_group if case.kind == "group" else of_work)(nodes, free, case)
        if len(seen) == 2:
            break
    return seen


def layouts(node, holders):
    """What the node has free, for each way in which tasks and bundles may lie on its GPUs."""
    real, shown, hidden = Free(node.resources), [1.0] * node.resources.get("GPU", 0), []
    for holder in holders:
        for shape in holder.bundles if holder.kind == "group" else [holder.resources]:
            if f"node:{node.address}" in shape:
                before, amount = real.devices.get("GPU", []), shape.get("GPU", 0)
                real.take({name: amount for name, amount in shape.items() if not name.startswith("node:")})
                if holder.kind == "actor" and amount < 1:
                    shown = [left - was + now for left, was, now in zip(shown, before, real.devices.get("GPU", []))]
                else:
                    hidden += [min(amount, 1)] * math.ceil(amount)
    splits = {tuple(shown)}
    for piece in hidden:
        taken = ([*split[:at], split[at] - piece, *split[at + 1 :]] for split in splits for at in range(len(split)))
        splits = {tuple(sorted(round(left, 4) for left in split)) for split in taken if min(split) > -1e-6}
    for split in splits:
        free = real.copy()
        free.sums[f"node:{node.address}"] = 1
        free.devices["GPU"] = [round(left, 4) for left in split]
        yield free


def selects(selector, nodes, index):
    def holds(key, expression):
        if key == "ray.io/node-id":
            return expression == index
        values = expression.lstrip("!").removeprefix("in(").rstrip(")").split(",")
        return (nodes[index].labels.get(key) in values) != expression.startswith("!")

    return all(holds(*each) for each in selector.items())


def covers(sums, shape):
    return all(sums.get(name, 0) >= amount - 1e-6 for name, amount in shape.items())


def of_work(nodes, free, work):
    """A raylet that has room by its sums keeps the work, whether or not its devices hold it."""
    allowed = [at for at in range(len(nodes)) if work.affinity in (None, at)]
    allowed = [at for at in allowed if any(selects(each, nodes, at) for each in work.selectors or [{}])]
    return {free[at].copy().take(work.resources) for at in allowed if covers(free[at].sums, work.resources)} or {False}


def of_group(nodes, free, group):
    custom = sorted({name for bundle in group.bundles for name in bundle} - set(BUILT_IN))
    orders = {
        tuple(
            sorted(
                range(len(group.bundles)),
                key=lambda at: [-group.bundles[at].get(name, 0) for name in ["GPU", *ranking, "memory", "CPU"]],
            )
        )
        for ranking in itertools.permutations(custom)
    }

    def label(at):
        return nodes[at].labels.get(group.same_label)

    values = {node.labels.get(group.same_label) for node in nodes} - {None} if group.same_label else {None}
    return {
        any(
            is_placed(nodes, free, group, order, [at for at in ties if label(at) == value], tries_others)
            for value in values
        )
        for order in orders
        for ties in itertools.permutations(range(len(nodes)))
        for tries_others in (False, True)
    }


def is_placed(nodes, free, group, order, allowed, tries_others):
    waiting, unused = list(order), list(allowed)
    sums, chosen, used = [dict(each.sums) for each in free], {}, []

    def total(bundles):
        names = {name for at in bundles for name in group.bundles[at]}
        return {name: sum(group.bundles[at].get(name, 0) for at in bundles) for name in names}

    def fits(bundles, node):
        is_selected = not group.selectors or all(selects(group.selectors[at], nodes, node) for at in bundles)
        return is_selected and covers(sums[node], total(bundles))

    def roomiest(bundles, candidates):
        def score(node):
            return round(sum(1 - amount / sums[node][name] for name, amount in total(bundles).items()), 9)

        return max((node for node in candidates if fits(bundles, node)), key=score, default=None)

    while waiting:
        first = waiting if group.strategy == "STRICT_PACK" else waiting[:1]
        node = roomiest(first, unused)
        if node is not None:
            unused.remove(node)
            used.append(node)
        elif group.strategy != "SPREAD" or (node := roomiest(first, sorted(used))) is None:
            return False
        for at in list(waiting if "PACK" in group.strategy else first):
            if fits([at], node):
                sums[node] |= {name: sums[node][name] - amount for name, amount in group.bundles[at].items()}
                chosen[at] = node
                waiting.remove(at)
    raylets = [each.copy() for each in free]
    refusing = {node for at, node in sorted(chosen.items()) if not raylets[node].take(group.bundles[at])}
    others = [node for node in allowed if node not in refusing]
    return not refusing or (tries_others and is_placed(nodes, free, group, order, others, tries_others))
