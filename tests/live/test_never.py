"""Demands that no amount of waiting would place."""

import pytest
import ray
from ray.util.placement_group import placement_group, remove_placement_group
from work import Worker, actor, inside, nap, node_with, on, running

GONE = "ab" * 28

pytestmark = pytest.mark.smoke


@pytest.mark.any_ray
@pytest.mark.parametrize(
    ("code", "bundles", "strategy", "mention"),
    [
        ("unknown-resource", [{"CPU": 1, "ssd": 1}], "PACK", '"ssd"'),
        ("misspelled-resource", [{"trianer": 1}], "PACK", 'did you mean "trainer"'),
        ("wrong-accelerator", [{"GPU": 1, "accelerator_type_a10": 0.01}], "PACK", "accelerator_type:T4"),
        ("missing-node", [{"node:10.0.9.7": 0.001, "GPU": 1}, {"GPU": 1}], "PACK", "10.0.9.7"),
        ("exceeds-node", [{"CPU": 5}], "PACK", "4 CPU where 5 is needed"),
        ("exceeds-node", [{"GPU": 1}] * 3, "STRICT_PACK", "2 GPU where 3 is needed"),
        ("exceeds-cluster", [{"CPU": 1}] * 20, "SPREAD", "needs 20 CPU"),
        ("too-few-nodes", [{"CPU": 1}] * 3, "STRICT_SPREAD", "3 separate nodes"),
    ],
)
def test_groups(cluster, code, bundles, strategy, mention):
    group = placement_group(bundles, strategy=strategy)
    report = cluster.expect(f"error {code}")
    assert report.status == 1
    assert report[code]["waiting"][0]["ids"] == [group.id.hex()]
    assert mention in " ".join(cluster.text().split())
    assert not group.wait(1)


def test_selectors(cluster):
    waiting = [
        nap.options(label_selector={"zone": "in(c,d)"}).remote(),
        actor(label_selector={"zone": "c"}, fallback_strategy=[{"label_selector": {"zone": "!in(a,b)"}}]),
        placement_group([{"CPU": 1}], bundle_label_selector=[{"ray.io/node-id": GONE}]),
        placement_group([{"CPU": 1}] * 5, topology_strategy={"zone": "STRICT_PACK"}),
    ]
    expected = ["error label-mismatch"] * 2 + ["error missing-node", "error exceeds-cluster"]
    for address in (cluster.address, cluster.dashboard):
        report = cluster.expect(*expected, address=address)
        assert sum(finding["count"] for finding in report.findings) == len(waiting)
    assert "the nodes have zone=a or b" in cluster.text()


def test_work_without_task_events(cluster):
    quiet = {"enable_task_events": False, "resources": {"ssd": 1}}
    _waiting = [actor(**quiet), nap.options(**quiet).remote()]
    report = cluster.until(lambda report: [f["waiting"][0]["age_seconds"] for f in report.findings] == [None, None])
    assert report.codes == {"unknown-resource"}


@pytest.mark.any_ray
def test_every_cause_is_given_and_equal_demands_fold(cluster):
    tasks = [nap.options(num_cpus=9, resources={"ssd": 1}).remote() for _ in range(25)]
    report = cluster.until(lambda report: [finding["count"] for finding in report.findings] == [len(tasks)] * 2)
    assert report.codes == {"unknown-resource", "exceeds-node"}
    # An old raylet can keep the requests of a driver that leaves while they wait.
    for task in tasks:
        ray.cancel(task)
    cluster.wait_until_empty()


@pytest.mark.any_ray
def test_the_fix_for_a_misspelling_runs(cluster):
    stuck = nap.options(resources={"gpu": 1}).remote(0)
    fix = cluster.expect("error misspelled-resource").fix("misspelled-resource")
    assert fix["outlook"] == "placed-now"
    assert fix["options"] == {"num_cpus": 1, "num_gpus": 1, "resources": {}}
    fixed = eval(f"nap{fix['python']}").remote(0)
    assert ray.wait([stuck, fixed], timeout=60)[0] == [fixed]
    # An old raylet can keep it otherwise.
    ray.cancel(stuck)
    cluster.wait_until_empty()


@pytest.mark.parametrize(
    ("bundles", "strategy"),
    [
        ([{"CPU": 3}, {"CPU": 2}, {"CPU": 2}], "PACK"),
        ([{"CPU": 3}, {"CPU": 2}, {"CPU": 2}], "SPREAD"),
        ([{"GPU": 1, "CPU": 1}, {"CPU": 4}], "STRICT_SPREAD"),
        ([{"GPU": 0.6}] * 3, "PACK"),
        ([{"GPU": 0.4}, {"GPU": 0.4}, {"GPU": 0.6}, {"GPU": 0.6}], "STRICT_PACK"),
    ],
)
def test_the_fix_for_a_placer_miss_is_placed(cluster, bundles, strategy):
    missed = placement_group(bundles, strategy=strategy)
    fix = cluster.expect("error placer-miss").fix("placer-miss")
    assert not missed.wait(2)
    remove_placement_group(missed)
    assert fix["bundle_label_selector"] or fix["change"] == "reorder-bundles"
    fixed = eval(fix["python"])
    assert fixed.wait(60)
    assert ray.get(nap.options(num_cpus=0, **inside(fixed)).remote(0), timeout=60) is None


def test_an_actor_is_kept_by_a_node_whose_devices_cannot_hold_it(cluster):
    """The head has 0.8 GPU free as 0.4 + 0.4, and the other node a whole one. The driver is on the head."""
    _holders = [running(num_gpus=0.6, **on(node_with(4))) for _ in range(2)]
    stuck = actor(num_gpus=0.6)
    fix = cluster.expect("warning placer-miss").fix("placer-miss")
    assert not ray.wait([stuck.ping.remote()], timeout=2)[0]
    assert ray.get(eval(f"Worker{fix['python']}", {"Worker": Worker}).remote().ping.remote(), timeout=60) == "pong"
