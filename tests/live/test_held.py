"""Demands that fit the cluster, but not beside what it holds."""

import subprocess
import sys

import pytest
import ray
from commands import Running, driver
from ray.util.placement_group import placement_group, remove_placement_group
from rig import wait_for
from work import FOREVER, actor, inside, nap, node_with, on, parent, placed, running

pytestmark = pytest.mark.any_ray


@pytest.mark.smoke
def test_busy_names_the_holders(cluster):
    holders = [running(name="big", num_gpus=2), running(name="small", num_gpus=1)]
    waiting = actor(name="late", num_gpus=1)
    busy = cluster.expect("warning busy")["busy"]
    assert [holder["name"] for holder in busy["holders"]] == ["big", "small"]
    assert all(holder["age_seconds"] is not None for holder in busy["holders"])
    assert "pytest" in busy["jobs"][0]["entrypoint"]
    assert busy["resources"] == [{"name": "GPU", "total": 3, "used": 3, "idle": 0, "free": 0}]
    assert busy["nearest"]["lacks"] == [{"resource": "GPU", "need": 1, "have": 0}]
    cluster.expect("warning busy", address=cluster.dashboard)
    ray.kill(holders[1])
    assert ray.get(waiting.ping.remote(), timeout=60) == "pong"


def test_a_pool_of_equal_actors_that_is_too_large_is_no_queue_and_is_not_told_to_end_itself(cluster):
    _pool = [actor(num_gpus=1) for _ in range(4)]
    fixes = cluster.expect("warning busy")["busy"]["fixes"]
    assert [fix["kind"] for fix in fixes] == ["add-nodes", "advice"]


def test_ending_another_jobs_actor_is_offered(cluster):
    _own = running(num_gpus=2)
    with Running(
        *driver("theirs = running(num_gpus=1); print('id', theirs._actor_id.hex()); time.sleep(FOREVER)"),
        env={"RAY_ADDRESS": cluster.address},
    ) as other:
        other.until("id ")
        waiting = nap.options(num_gpus=1).remote(0)
        (theirs,) = cluster.expect("warning busy").fix("busy", "end-work")["ids"]
        assert theirs == other.out.split()[-1]
        cluster.shell(f"rayfit reclaim {theirs} --force --yes")
        ray.get(waiting, timeout=60)


def test_fragmented(cluster):
    _holders = [running(num_cpus=3, **on(node_with(4))), running(num_cpus=2, **on(node_with(3)))]
    _waiting = nap.options(num_cpus=2).remote()
    cluster.expect("warning fragmented")


@pytest.mark.parametrize(("held", "wanted"), [(0.6, 0.6), (0.7, 0.5)])
def test_fractional_split(cluster, held, wanted):
    _holders = [running(num_gpus=held, **on(node_with(cpus))) for cpus in (4, 4, 3)]
    _waiting = actor(num_gpus=wanted)
    assert "likely" not in cluster.expect("warning fractional-split")["fractional-split"]["summary"]


def test_an_actor_pinned_to_a_full_node_is_in_no_demand_list_but_is_found(cluster):
    _holder = running(name="filler", num_cpus=3, **on(node_with(3)))
    _waiting = actor(num_cpus=1, **on(node_with(3)))
    assert cluster.expect("warning busy")["busy"]["holders"][0]["name"] == "filler"


def test_a_task_is_not_lost_behind_an_equal_pinned_actor(cluster):
    _holders = [running(num_cpus=cpus, **on(node_with(cpus))) for cpus in (4, 3)]
    _waiting = [actor(num_cpus=2, **on(node_with(4))), nap.options(num_cpus=2).remote()]
    report = cluster.until(lambda report: report.codes == {"busy"} and report["busy"]["count"] == 2)
    assert ["soft=True" in fix["summary"] for fix in report["busy"]["fixes"]] == [True]


def test_a_task_that_waits_for_its_child_with_the_gpus(cluster):
    _stuck = parent.options(num_gpus=2).remote(num_gpus=2)
    deadlock = cluster.expect("warning deadlock")["deadlock"]
    assert "likely" in deadlock["summary"]
    assert "parent" in deadlock["holders"][0]["name"]
    cluster.expect("warning deadlock", address=cluster.dashboard)


def test_actors_that_wait_for_their_children(cluster):
    parents = [running(num_cpus=4), running(num_cpus=3)]
    _calls = [each.wait_for_child.remote(num_cpus=1) for each in parents]
    cluster.until(lambda report: report.codes == {"deadlock"} and report["deadlock"]["count"] == 2)


def test_a_group_is_quiet_when_new_and_is_never_offered_for_removal_with_a_tenant(cluster):
    group = placed([{"GPU": 1}] * 3)
    _waiting = nap.options(num_gpus=1).remote()
    assert cluster.expect("note idle-reservation").status == 0
    _tenant = running(**inside(group))
    fixes = cluster.expect("warning idle-reservation")["idle-reservation"]["fixes"]
    assert "remove-groups" not in [fix["kind"] for fix in fixes]


@pytest.mark.smoke
def test_a_group_whose_creator_died(cluster):
    creator = running()
    group = ray.get(creator.make_group.remote([{"GPU": 1}] * 3))
    assert group.wait(60)
    ray.kill(creator)
    _waiting = nap.options(num_gpus=1).remote()
    assert cluster.expect("error idle-reservation").fix("idle-reservation", "remove-groups")["ids"] == [group.id.hex()]


def test_work_aimed_at_a_full_bundle_and_its_fix(cluster):
    def start(group):
        return [actor(num_cpus=1, **inside(group, 0)) for _ in range(3)]

    group = placed([{"CPU": 1}, {"CPU": 1}])
    actors = start(group)
    report = cluster.until(lambda r: r.codes == {"outgrows-bundle"} and r["outgrows-bundle"]["count"] == 2)
    fix = report.fix("outgrows-bundle")
    assert fix["bundles"] == [{"CPU": 3}, {"CPU": 1}]
    # Old Ray leaks a CPU if a group is removed while work queues in it.
    for each in reversed(actors):
        ray.kill(each)
    cluster.expect()
    remove_placement_group(group)
    actors = start(placed(fix["bundles"]))
    assert ray.get([each.ping.remote() for each in actors], timeout=60) == ["pong"] * 3


def test_a_pending_group_that_outlived_its_job(cluster):
    script = (
        f"import ray; ray.init('{cluster.address}', _node_ip_address='127.0.0.1');"
        "ray.util.placement_group([{'CPU': 1}] * 20, lifetime='detached').wait(1)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    command = cluster.expect("error exceeds-cluster", "warning stale-demand").fix("stale-demand", "remove-groups")
    cluster.shell(command["command"])
    cluster.expect()


def test_an_actor_left_behind_by_its_group(cluster):
    group = placement_group([{"GPU": 9}])
    orphan = actor(num_gpus=1, **inside(group))
    cluster.until(lambda report: report.codes == {"exceeds-node"} and report["exceeds-node"]["behind"])
    remove_placement_group(group)
    cluster.expect("warning stale-demand")
    ray.kill(orphan)


def test_a_slow_constructor(cluster):
    _slow = actor(FOREVER, name="loader", num_gpus=1)
    report = cluster.until(lambda report: any("constructor" in finding["summary"] for finding in report.findings))
    assert (report.codes, report.status) == ({"slow-start"}, 0)
    assert report["slow-start"]["holders"][0]["name"] == "loader"


def test_a_slow_runtime_environment(cluster, tmp_path):
    # The worker's own interpreter reads this as it starts.
    started = tmp_path / "started"
    (tmp_path / "sitecustomize.py").write_text(
        f"import os, time; open({str(started)!r}, 'w')\nwhile os.path.exists({str(started)!r}): time.sleep(0.1)"
    )
    slow = actor(name="installer", num_gpus=2, runtime_env={"env_vars": {"PYTHONPATH": str(tmp_path)}})
    wait_for(started.exists)
    try:
        report = cluster.expect("note slow-start")
    finally:
        started.unlink()
    assert "runtime environment" in report["slow-start"]["summary"]
    assert report["slow-start"]["holders"][0]["name"] == "installer"
    ray.kill(slow)
