"""Clusters, what fills them, and demands, all from a seed. Nothing here knows what fits."""

import math
import random
from dataclasses import dataclass, field

GIB = 1 << 30
STRATEGIES = ["PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"]
DEVICES = ("GPU", "TPU")
FRACTIONS = [0.1, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75]
MARKER = 0.001
ROUNDS = 2
DEMANDS_PER_ROUND = 20


@dataclass
class Node:
    address: str
    resources: dict
    labels: dict


@dataclass
class Work:
    """A task or an actor. `affinity` indexes the nodes, and `inside` the round's holders."""

    kind: str
    resources: dict
    selectors: list = field(default_factory=list)
    affinity: int = None
    inside: int = None
    bundle: int = -1


@dataclass
class Group:
    bundles: list
    strategy: str = "PACK"
    selectors: list = None
    same_label: str = None
    tenants: list = field(default_factory=list)
    kind: str = "group"


@dataclass
class Round:
    holders: list
    demands: list


class Generator:
    def __init__(self, seed, version):
        self.random = random.Random(seed)
        self.has_selectors, self.has_fallbacks = version >= (2, 49), version >= (2, 51)
        self.has_topology = version >= (2, 61)
        # Fractions of GPUs are where Ray's sums and its devices part ways, so some clusters have little else.
        self.shares_gpus = self.chance(0.35)
        self.nodes = []
        for index in range(self.pick(1, 2, 2, 3, 3, 3, 4, 4, 5)):
            size = dict(self.nodes[-1].resources) if self.nodes and self.chance(0.25) else self.size(index)
            labels = {"zone": self.pick("a", "b", "c"), **({"spot": "yes"} if self.chance(0.3) else {})}
            self.nodes.append(Node(f"127.0.0.{index + 1}", size, labels if self.has_selectors else {}))
        self.rounds = [self.round(is_filled=bool(index) or self.chance(0.4)) for index in range(ROUNDS)]

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def size(self, index):
        size = {"CPU": self.random.randint(0 if index == 0 else 2, 8), "memory": self.random.randint(2, 8) * GIB}
        if self.shares_gpus or self.chance(0.65):
            size |= {"GPU": self.pick(1, 2, 2, 3, 4), f"accelerator_type:{self.pick('T4', 'T4', 'A10G')}": 1}
        for name, likelihood, most in [("disk", 0.45, 7), ("licence", 0.2, 4), ("TPU", 0.1, 4)]:
            if self.chance(likelihood):
                size[name] = self.pick(1, 2, 4) if name == "TPU" else self.random.randint(1, most)
        return size

    def round(self, is_filled):
        self.free = [Free(node.resources) for node in self.nodes]
        holders = [self.holder() for _ in range(self.random.randint(2, 5 + 2 * self.shares_gpus) * is_filled)]
        holders = [holder for holder in holders if holder]
        homes = [index for index, holder in enumerate(holders) if holder.kind == "group"]

        def demand():
            if homes and self.chance(0.25):
                home = self.pick(*homes)
                return self.tenant(home, holders[home])
            return self.group() if self.chance(0.7) else self.work()

        return Round(holders, [demand() for _ in range(DEMANDS_PER_ROUND)])

    def amount(self, name, most):
        """Up to `most`, and of a kind that Ray accepts."""
        if name == "memory":
            return self.random.randint(1, max(1, int(most // GIB))) * GIB
        if name != "TPU" and (most < 1 or self.chance(0.55 if name == "GPU" else 0.2)):
            return self.pick(*[each for each in FRACTIONS if each <= most] or [most])
        whole = self.random.randint(1, max(1, math.floor(most)))
        return {3: 2}.get(whole, whole) if name == "TPU" else whole

    def shape(self, within, share=1.0):
        if self.shares_gpus and within.get("GPU") and self.chance(0.7):
            return {"GPU": self.pick(*[each for each in [*FRACTIONS, 1] if each <= within["GPU"]] or [within["GPU"]])}
        names = [name for name, most in within.items() if most > 0 and ":" not in name]
        likelihood = {"CPU": 0.75, "GPU": 0.6, "memory": 0.15}
        chosen = [name for name in names if self.chance(likelihood.get(name, 0.3))] or names[:1]
        return {name: self.amount(name, max(within[name] * share, min(within[name], 1))) for name in chosen}

    def held(self):
        """A part of one node's free room. It is pinned there, so that it can be made again alike."""
        index = self.random.randrange(len(self.nodes))
        shape = self.shape(self.free[index].sums, 0.6)
        return shape and self.free[index].take(shape) and {**shape, f"node:{self.nodes[index].address}": MARKER}

    def holder(self):
        if self.chance(0.5):
            shape = self.held()
            return shape and Work(self.pick("actor", "actor", "task"), shape)
        bundles = [bundle for bundle in (self.held() for _ in range(self.pick(1, 2, 2, 3))) if bundle]
        tenants = []
        for index, bundle in enumerate(bundles):
            if self.chance(0.35):
                tenants.append(Work(self.pick("actor", "actor", "task"), self.shape(bundle), bundle=index))
        return bundles and Group(bundles, tenants=tenants)

    def wanted(self, share=1.0):
        """Mostly sized to some node, and now and then wrong in one of the ways that users' requests are."""
        node = self.pick(*self.nodes)
        shape = self.shape(node.resources, share)
        if self.chance(0.04):
            name = self.pick(*shape)
            shape[name] = node.resources[name] + (GIB if name == "memory" else 1) if name != "TPU" else 8
        if self.chance(0.08):
            shape[f"accelerator_type:{self.pick('T4', 'T4', 'A10G', 'A100')}"] = MARKER
        if self.chance(0.07):
            shape[f"node:{self.pick(*[each.address for each in self.nodes], '10.0.0.9')}"] = MARKER
        if self.chance(0.03):
            shape[self.pick("gpu", "Disk", "tape")] = 1
        return shape

    def selector(self):
        if self.chance(0.2):
            return {"ray.io/node-id": self.random.randrange(len(self.nodes))}
        zones = self.pick("a", "b", "c", "!a", "!b", "in(a,b)", "in(b,c)", "!in(a,c)")
        return self.pick(
            {"zone": zones}, {"zone": zones}, {"spot": self.pick("yes", "!yes")}, {"zone": zones, "spot": "!yes"}
        )

    def work(self):
        work = Work(self.pick("task", "actor"), self.wanted())
        if self.has_selectors and self.chance(0.3):
            work.selectors = [self.selector() for _ in range(2 if self.has_fallbacks and self.chance(0.3) else 1)]
        elif self.chance(0.2):
            work.affinity = self.random.randrange(len(self.nodes))
        return work

    def tenant(self, home, group):
        index = self.random.randrange(len(group.bundles))
        shape = self.shape(group.bundles[index]) if self.chance(0.9) else self.wanted(0.5)
        bundle = self.pick(-1, -1, index, index, self.random.randrange(len(group.bundles)))
        return Work(self.pick("task", "actor"), shape, inside=home, bundle=bundle)

    def group(self):
        strategy = self.pick(*STRATEGIES, "PACK", "SPREAD")
        style = self.random.random()
        if style < 0.4:
            bundles = self.carved(strategy)
        elif style < 0.7:
            bundles = [self.wanted(0.5)] * self.random.randint(1, 5)
        else:
            bundles = [self.wanted(0.5) for _ in range(self.random.randint(1, 4))]
        group = Group(bundles or [self.wanted()], strategy)
        if self.has_selectors and self.chance(0.2):
            shared = self.selector() if self.chance(0.4) else None
            group.selectors = [shared or (self.selector() if self.chance(0.5) else {}) for _ in group.bundles]
        elif self.has_topology and self.chance(0.08):
            group.same_label = self.pick("zone", "zone", "zone", "spot", "rack")
        return group

    def carved(self, strategy):
        """Cuts up nearly all that is free, which is where a greedy placer goes wrong."""
        names = self.pick(["CPU"], ["GPU"], ["CPU", "GPU"], ["CPU", "GPU"], ["CPU", "disk"], ["GPU", "disk", "licence"])
        bundles = []
        for free in self.random.sample(self.free, 1 if strategy == "STRICT_PACK" else len(self.free)):
            left = free.copy()
            for _ in range(1 if strategy == "STRICT_SPREAD" else self.random.randint(1, 3 + 2 * self.shares_gpus)):
                shape = self.shape({name: left.sums.get(name, 0) for name in names})
                if shape and left.take(shape):
                    bundles.append(shape)
            rest = {name: left.sums[name] for name in names if left.sums.get(name) and name not in DEVICES}
            bundles += [rest] if rest and strategy != "STRICT_SPREAD" and self.chance(0.6) else []
        self.random.shuffle(bundles)
        return bundles


class Free:
    """What a node has left, so that holders are sure to start."""

    def __init__(self, resources):
        self.sums = dict(resources)
        self.devices = {name: [1.0] * resources[name] for name in DEVICES if name in resources}

    def copy(self):
        copy = Free({})
        copy.sums, copy.devices = dict(self.sums), {name: list(free) for name, free in self.devices.items()}
        return copy

    def take(self, shape):
        after = self.copy()
        for name, amount in shape.items():
            after.sums[name] = round(after.sums[name] - amount, 4)
            for piece in [min(amount, 1)] * math.ceil(amount) if name in DEVICES else []:
                devices = after.devices[name]
                fullest = min((free for free in devices if free >= piece), default=None)
                if fullest is None:
                    return False
                devices[devices.index(fullest)] = round(fullest - piece, 4)
        if min(after.sums.values()) < 0:
            return False
        self.sums, self.devices = after.sums, after.devices
        return True
