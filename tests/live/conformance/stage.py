"""One cluster, kept in one known state between cases."""

import ray
from ray._private.state import state
from rig import wait_for

from .submit import Submitted, arguments

# For a demand that should be placed. Only a failure waits this long.
PATIENCE = 20


def free_by_node():
    """As the GCS's placer sees it."""
    read = getattr(state, "available_resources_per_node", None) or state._available_resources_per_node
    return {
        node: {name: round(free, 4) for name, free in resources.items() if free > 0 and name != "object_store_memory"}
        for node, resources in read().items()
    }


class Stage:
    def __init__(self, nodes):
        self.nodes, self.holders, self.held = nodes, [], {}
        wait_for(lambda: len(free_by_node()) == len(nodes.ids))
        self.empty = self.free = free_by_node()

    def fill(self, holders):
        """Always from empty and in order, which gives each fraction the same device."""
        self.release(list(self.held))
        self.holders = holders
        for index, holder in enumerate(holders):
            self.held[index] = [self.start(holder)]
            self.held[index] += [self.start(each, self.home(index)) for each in getattr(holder, "tenants", [])]
        self.note_free()

    def start(self, case, home=None):
        submitted = Submitted(case.kind, arguments(case, self.nodes.ids, home))
        assert submitted.is_placed_within(3 * PATIENCE), f"a holder did not start: {case} {submitted.refusal}"
        return submitted

    def home(self, index):
        return None if index is None else self.held[index][0].handle

    def release(self, indexes):
        for index in indexes:
            for each in reversed(self.held.pop(index)):
                each.withdraw()
        self.note_free()

    def note_free(self):
        """Waits until the GCS has heard of exactly the holders that there are."""
        expected = {node: dict(free) for node, free in self.empty.items()}
        by_address = {f"node:{each['NodeManagerAddress']}": each["NodeID"] for each in ray.nodes() if each["Alive"]}
        for holder in (self.holders[index] for index in self.held):
            for shape in holder.bundles if holder.kind == "group" else [holder.resources]:
                free = expected[next(by_address[name] for name in shape if name in by_address)]
                free |= {name: round(free[name] - amount, 4) for name, amount in shape.items()}
        expected = {node: {name: left for name, left in free.items() if left} for node, free in expected.items()}
        self.free = expected
        self.settle()

    def is_settled(self):
        seen = free_by_node()
        outside = {node: {n: a for n, a in seen.get(node, {}).items() if "_group_" not in n} for node in self.free}
        return outside == self.free

    def settle(self):
        wait_for(self.is_settled, lambda: f"{free_by_node()}\n{self.free}")

    def wait_for_rayfit(self):
        wait_for(self.is_seen_by_rayfit, lambda: {name: self.nodes.snapshot()[name] for name in ("demands", "work")})

    def is_seen_by_rayfit(self):
        """Ray's tables and its autoscaler's figures trail the placer's by a second or so."""
        snapshot = self.nodes.snapshot()
        work = [each for held in self.held.values() for each in held if each.kind != "group"]
        running = [each for each in snapshot["work"] if each["phase"] == "running" and each["node"]]
        free = {
            node["id"]: {name: stock["free"] for name, stock in node["inventory"]["stocks"].items() if stock["free"]}
            for node in snapshot["nodes"]
        }
        reserved = sum(sum(each["resources"].values()) for each in running if each["inside"])
        used = sum(
            sum(bundle["bundle"]["resources"].values()) - sum(bundle["unused"].values())
            for group in snapshot["groups"]
            for bundle in group["bundles"]
        )
        return (
            not snapshot["demands"]
            and len(running) == len(work)
            and abs(reserved - used) < 0.01
            and all(
                {**free[node], "object_store_memory": 0} == {**each, "object_store_memory": 0}
                for node, each in self.free.items()
            )
        )

    def arguments(self, case):
        return arguments(case, self.nodes.ids, self.home(getattr(case, "inside", None)))

    def places(self, kind, arguments, patience=PATIENCE):
        """Submits one demand alone, and takes it back."""
        submitted = Submitted(kind, arguments)
        is_placed = submitted.is_placed_within(patience)
        submitted.withdraw()
        self.settle()
        return is_placed

    def holder_ids(self):
        """Each holder's index, by the id under which rayfit reports it."""
        indexes = {each.id: index for index, held in self.held.items() for each in held}
        tasks = (each for each in self.nodes.snapshot()["work"] if each["name"] in indexes)
        return indexes | {each["id"]: indexes[each["name"]] for each in tasks}
