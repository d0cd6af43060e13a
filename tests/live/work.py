"""Things to run on a test cluster."""

import time

import ray
from ray.util.placement_group import placement_group, placement_group_table
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy, PlacementGroupSchedulingStrategy

FOREVER = 3600


@ray.remote
class Worker:
    def __init__(self, start_time=0):
        time.sleep(start_time)

    def ping(self):
        return "pong"

    def sleep(self, seconds=FOREVER):
        time.sleep(seconds)

    def sleep_and_exit(self, seconds):
        time.sleep(seconds)
        ray.actor.exit_actor()

    def wait_for_child(self, **options):
        child = Worker.options(**options).remote()
        return ray.get(child.ping.remote())

    def make_group(self, bundles, **options):
        return placement_group(bundles, **options)

    def spin(self):
        """Uses about a fifth of a core."""
        while True:
            until = time.process_time() + 0.01
            while time.process_time() < until:
                pass
            time.sleep(0.04)


@ray.remote
def nap(seconds=FOREVER):
    time.sleep(seconds)


@ray.remote
def nap_until(path):
    while not path.exists():
        time.sleep(0.1)


@ray.remote
def parent(**options):
    return ray.get(nap.options(**options).remote())


def actor(*arguments, **options):
    return Worker.options(**{"num_cpus": 0, **options}).remote(*arguments)


def running(**options):
    handle = actor(**options)
    assert ray.get(handle.ping.remote(), timeout=90) == "pong"
    return handle


def placed(bundles, **options):
    group = placement_group(bundles, **options)
    assert group.wait(90)
    return group


def inside(group, bundle=-1):
    return {"scheduling_strategy": PlacementGroupSchedulingStrategy(group, bundle)}


def node_with(cpus):
    return next(node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU") == cpus)


def on(node):
    return {"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}


def groups_made(action):
    """The bundles and strategy of each kind of group that Ray makes meanwhile."""
    before = placement_group_table()
    action()
    made = [group for id, group in placement_group_table().items() if id not in before]
    shapes = [([whole(bundle) for bundle in group["bundles"].values()], group["strategy"]) for group in made]
    return sorted({str(shape): shape for shape in shapes}.values(), key=str)


def whole(bundle):
    return {name: int(amount) if amount % 1 == 0 else amount for name, amount in sorted(bundle.items()) if amount}
