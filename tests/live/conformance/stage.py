"""One cluster, kept in one known state between cases."""

import time

import ray
from ray._private.state import state
from rig import rayfit, wait_for

from .neighbours import Theirs
from .submit import Submitted, arguments

# For a demand that should be placed, whose process may start slowly. Only a failure waits this long.
PATIENCE = 75
# By then, room that has not come back is leaked.
LEAKED_AFTER = 20
MOST_LEAKS = 4


def free_by_address():
    """As the GCS's placer sees it."""
    read = getattr(state, "available_resources_per_node", None) or state._available_resources_per_node
    addresses = {each["NodeID"]: each["NodeManagerAddress"] for each in ray.nodes()}
    return {addresses.get(node): figures(resources) for node, resources in read().items()}


def figures(resources):
    ignored = ("object_store_memory", "node:__internal_head__")
    return {name: round(free, 4) for name, free in resources.items() if round(free, 4) > 0 and name not in ignored}


def shapes(holder):
    return holder.bundles if holder.kind == "group" else [holder.resources]


class Stage:
    def __init__(self, nodes):
        self.nodes, self.holders, self.held, self.leaks = nodes, [], {}, 0
        self.former_ids = {}

    def hold(self, indexes):
        for index in sorted(indexes):
            holder, jobs = self.holders[index], [*self.nodes.neighbours, None]
            job = jobs[index % len(jobs)]
            self.held[index] = [self.start(holder, job)]
            self.held[index] += [self.start(each, job, self.home(index)) for each in getattr(holder, "tenants", [])]
        self.settle()

    def fill(self):
        """Fractions get the same devices only if all start again, in order."""
        missing = set(range(len(self.holders))) - set(self.held)
        if any(shape.get("GPU", 0) % 1 for index in missing for shape in shapes(self.holders[index])):
            self.release(list(self.held))
        self.hold(set(range(len(self.holders))) - set(self.held))

    def start(self, case, neighbour, home=None):
        asked = case.kind, arguments(case, self.nodes.ids, home)
        submitted = Theirs(neighbour, *asked) if neighbour else Submitted(*asked)
        assert submitted.is_placed_within(PATIENCE), f"a holder did not start: {case} {submitted.refusal}"
        return submitted

    def home(self, index):
        return None if index is None else self.held[index][0].handle

    def release(self, indexes):
        for index in indexes:
            for each in reversed(self.held.pop(index)):
                each.withdraw()
        self.settle()

    def expected(self):
        free = {each.address: {**each.resources, f"node:{each.address}": 1} for each in self.nodes.nodes}
        for shape in (shape for index in self.held for shape in shapes(self.holders[index])):
            (left,) = (left for address, left in free.items() if f"node:{address}" in shape)
            left |= {name: left[name] - amount for name, amount in shape.items()}
        return {address: figures(left) for address, left in free.items()}

    def is_settled(self):
        seen = free_by_address()
        outside = {node: {name: free for name, free in seen[node].items() if "_group_" not in name} for node in seen}
        return all(outside.get(address) == free for address, free in self.expected().items())

    def settle(self):
        """Waits until the GCS has heard of exactly the holders that there are."""
        deadline = time.monotonic() + LEAKED_AFTER
        while not self.is_settled():
            time.sleep(0.1)
            if time.monotonic() > deadline:
                return self.start_over()

    def start_over(self):
        """Ray can keep a removed group's fraction of a GPU for good."""
        assert self.leaks < MOST_LEAKS, (free_by_address(), self.expected())
        self.leaks += 1
        self.former_ids = self.holder_ids()
        indexes, self.held = list(self.held), {}
        self.nodes.stop()
        self.nodes.start()
        self.hold(indexes)

    def wait_for_rayfit(self):
        wait_for(self.is_seen_by_rayfit, lambda: {name: self.nodes.snapshot()[name] for name in ("demands", "work")})

    def is_seen_by_rayfit(self):
        """Ray's tables and its autoscaler's figures trail the placer's by a second or so."""
        snapshot = self.nodes.snapshot()
        work = [each for held in self.held.values() for each in held if each.kind != "group"]
        running = [each for each in snapshot["work"] if each["phase"] == "running" and each["node"]]
        free = {
            node["address"]: figures({name: stock["free"] for name, stock in node["inventory"]["stocks"].items()})
            for node in snapshot["nodes"]
        }
        reserved = sum(sum(each["resources"].values()) for each in running if each["inside"])
        used = sum(
            sum(bundle["bundle"]["resources"].values()) - sum(bundle["unused"].values())
            for group in snapshot["groups"]
            for bundle in group["bundles"]
        )
        has_all_work = len(running) == len(work) and abs(reserved - used) < 0.01
        return has_all_work and not snapshot["demands"] and free == self.expected()

    def arguments(self, case):
        return arguments(case, self.nodes.ids, self.home(getattr(case, "inside", None)))

    def places(self, case, change=lambda arguments: arguments, patience=PATIENCE):
        """Submits one demand alone, and takes it back."""
        submitted, leaks = Submitted(case.kind, change(self.arguments(case))), self.leaks
        is_placed = submitted.is_placed_within(patience)
        if not is_placed and patience == PATIENCE:
            print(
                f"not placed: {case}",
                submitted.refusal or rayfit("status", "--address", self.nodes.address).stdout,
                flush=True,
            )
        submitted.withdraw()
        self.settle()
        # An earlier group's leak shows only once its raylet reports again, and may have been in the way.
        return is_placed or (self.leaks > leaks and self.places(case, change, patience))

    def holder_ids(self):
        """Each holder's index, by the id under which rayfit reports it, or did before the cluster started over."""
        indexes = {each.id: index for index, held in self.held.items() for each in held}
        tasks = (each for each in self.nodes.snapshot()["work"] if each["name"] in indexes)
        return self.former_ids | indexes | {each["id"]: indexes[each["name"]] for each in tasks}
