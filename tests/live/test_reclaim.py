import json
import os
import signal
import subprocess
import sys
import time

import pytest
import ray
import serving
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group
from rig import Cluster, rayfit, wait_for
from terminal import Terminal
from work import actor, inside, nap, nap_until, placed, running

ENDED_JOB = """
import sys
import ray
from ray.util.placement_group import placement_group
from work import actor, placed

ray.init(sys.argv[1], _node_ip_address="127.0.0.1")
placed([{"GPU": 1}], name="detached", lifetime="detached")
placement_group([{"CPU": 99}], name="detached-pending", lifetime="detached")
placed([{"CPU": 1}], name="ordinary")
maker = actor(name="maker", lifetime="detached")
assert ray.get(maker.make_group.remote([{"CPU": 1}], name="of-detached-actor")).wait(60)
"""

CLOCK_AHEAD = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += 3600;
    return result;
}
"""


def reclaim(cluster, *arguments, status=0):
    result = rayfit("reclaim", "--json", "--address", cluster.address, *arguments)
    assert result.returncode == status, result.stdout + result.stderr
    printed = json.loads(result.stdout)
    return printed.get("error", printed)


def by_name(report):
    return {candidate["name"]: candidate for candidate in report["candidates"]}


def listed(cluster):
    return [(candidate["kind"], candidate["standing"]) for candidate in reclaim(cluster)["candidates"]]


def removed(report):
    return sorted(action["name"] for action in report["actions"] if action["action"] == "removed")


def live_groups():
    return {row["name"]: id for id, row in placement_group_table().items() if row["state"] != "REMOVED"}


def is_dead(handle):
    try:
        ray.get(handle.ping.remote(), timeout=60)
    except ray.exceptions.RayActorError:
        return True
    return False


@pytest.mark.any_ray
def test_every_kind_of_leak_goes_and_live_work_stays():
    with Cluster({"CPU": 16, "GPU": 4}, dashboard=True) as cluster, cluster.driver():
        creator = running()
        assert ray.get(creator.make_group.remote([{"GPU": 1}], name="of-dead-actor")).wait(60)
        shared = ray.get(creator.make_group.remote([{"CPU": 1}], name="zero-cpu-actor"))
        tenant = running(**inside(shared))
        ray.kill(creator)
        assert removed(reclaim(cluster, "--yes")) == []

        def failed_function():
            placed([{"GPU": 1}], name="failed-function")
            placement_group([{"CPU": 20}], name="too-large")
            raise ValueError

        with pytest.raises(ValueError):
            failed_function()
        assert ray.get(ray.remote(lambda: placement_group([{"GPU": 1}], name="of-task")).remote()).wait(60)
        task = nap.options(num_cpus=0, **inside(placed([{"CPU": 1}], name="zero-cpu-task"))).remote()
        subprocess.run([sys.executable, "-c", ENDED_JOB, cluster.address], check=True)
        serving.deploy(cluster, serving.config(app={"placement_group_bundles": [{"CPU": 1}]}))
        wait_for(lambda: serving.deployments(cluster).get("app", {}).get("status") == "HEALTHY")
        replicas = serving.running(serving.deployments(cluster)["app"])
        (serve_group,) = (name for name in live_groups() if name.startswith("SERVE_"))
        train = placement_group([{"CPU": 1, "GPU": 1}] * 4, name="train")

        expected = {
            "of-dead-actor": "orphaned",
            **dict.fromkeys(["failed-function", "of-task", "detached", "of-detached-actor"], "idle"),
            **dict.fromkeys(["too-large", "detached-pending"], "never-placeable"),
        }

        def standings():
            return {name: candidate["standing"] for name, candidate in by_name(reclaim(cluster)).items()}

        wait_for(lambda: standings() == expected, standings)
        before = live_groups()
        assert removed(reclaim(cluster, "--yes")) == ["of-dead-actor"]
        assert set(before) - set(live_groups()) == {"of-dead-actor"}

        plan = wait_for(lambda: (plan := reclaim(cluster, "--idle-for", "1s"))["would_start"] and plan)
        assert [waiting["names"] for waiting in plan["would_start"]] == [["train"]]
        assert by_name(plan)["detached"]["would_start"] == []
        assert removed(reclaim(cluster, "--idle-for", "1h", "--yes")) == []
        own = ray.get_runtime_context().get_job_id()
        mine = reclaim(cluster, "--idle-for", "1s", "--job", own, "--keep", "of-*", "--yes")
        assert removed(mine) == ["failed-function", "too-large"]
        assert removed(reclaim(cluster, before["of-task"][:12], "--yes")) == ["of-task"]
        rest = reclaim(cluster, "--idle-for", "1s", "--yes")
        assert removed(rest) == ["detached", "detached-pending", "of-detached-actor"]
        assert train.wait(60)

        reclaim(cluster, before[serve_group], "--force", "--yes", status=1)
        reclaim(cluster, before["zero-cpu-actor"], before["zero-cpu-task"], "--yes", status=1)
        assert set(live_groups()) == {"train", "zero-cpu-actor", "zero-cpu-task", serve_group}
        assert not is_dead(tenant) and not ray.wait([task], timeout=0)[0]
        assert serving.running(serving.deployments(cluster)["app"]) == replicas

        ray.kill(ray.get_actor("SERVE_CONTROLLER_ACTOR", namespace="serve"))
        wait_for(lambda: standings().get(serve_group) == "left-by-serve", standings)
        reclaim(cluster, before[serve_group], "--yes", status=1)
        assert removed(reclaim(cluster, before[serve_group], "--force", "--yes")) == [serve_group]


@pytest.mark.any_ray
def test_a_tenant_that_comes_after_the_plan_stops_the_removal(cluster, tmp_path):
    group, placed_at = placed([{"CPU": 1}], name="wanted"), time.time()
    with Terminal("reclaim", group.id.hex(), "--address", cluster.address) as terminal:
        terminal.expect("[y/N]")
        task = nap_until.options(num_cpus=0, **inside(group)).remote(tmp_path / "end")
        terminal.type("y\n")
        terminal.expect("it has come into use since the plan")
        assert terminal.status() == 1
    wait_for(lambda: time.time() > placed_at + 5)
    released_at = time.time()
    (tmp_path / "end").touch()
    ray.get(task)

    # The task's end, not the group's placement, is what it has been idle since.
    idle = wait_for(lambda: by_name(reclaim(cluster)).get("wanted"))
    assert idle["idle_seconds"] <= time.time() - released_at + 1
    with Terminal("reclaim", "--address", cluster.address) as terminal:
        terminal.expect("[y/N/q]")
        terminal.type("y\n")
        assert terminal.status() == 0
    assert not live_groups()


@pytest.mark.any_ray
def test_force_also_ends_the_actors_that_a_removal_would_strand(cluster):
    created, pending = placed([{"CPU": 1}]), placement_group([{"CPU": 99}])
    pending.ready()
    wait_for(lambda: [each["idle_seconds"] >= 3 for each in reclaim(cluster)["candidates"]] == [True, True])
    # Old Ray starts an actor that asks for nothing without waiting for its group, so this one asks for a CPU.
    actors = [running(max_restarts=-1, **inside(created)), actor(num_cpus=1, **inside(pending))]
    wait_for(lambda: listed(cluster) == [("actor", "never-placeable")])
    ids = created.id.hex(), pending.id.hex()
    assert removed(reclaim(cluster, *ids, "--yes", status=1)) == []
    plan = reclaim(cluster, *ids, "--force")
    shown = {actor["id"] for candidate in plan["candidates"] for actor in candidate["actors"]}
    assert shown == {handle._actor_id.hex() for handle in actors} and not plan["actions"]
    reclaim(cluster, *ids, "--force", "--yes")
    assert all(map(is_dead, actors))
    cluster.expect()


@pytest.mark.smoke
def test_an_actors_id_is_guarded_alike(cluster):
    live, group = running(), placement_group([{"CPU": 99}])
    stranded = actor(**inside(group))
    wait_for(lambda: listed(cluster) == [("actor", "never-placeable")])
    remove_placement_group(group)
    cluster.shell(cluster.expect("warning stale-demand").fix("stale-demand", "advice")["command"])
    assert is_dead(stranded)
    reclaim(cluster, live._actor_id.hex(), "--yes", status=1)
    assert not is_dead(live)
    reclaim(cluster, live._actor_id.hex(), "--force", "--yes")
    assert is_dead(live)


def test_nothing_goes_on_a_bad_id_through_the_dashboard_or_with_a_tenant_off_the_record(cluster):
    groups = [placed([{"CPU": 0.1}], name=f"g{index}") for index in range(17)]
    firsts = [group.id.hex()[0] for group in groups]
    good = groups[0].id.hex()
    assert "ambiguous" in reclaim(cluster, good, max(firsts, key=firsts.count), "--yes", status=2)
    assert "no placement group" in reclaim(cluster, good, "0" * 36, "--yes", status=2)
    through_dashboard = rayfit("reclaim", good, "--yes", "--address", cluster.dashboard)
    assert through_dashboard.returncode == 1 and "HOST:6379" in through_dashboard.stderr
    nap.options(num_cpus=0, enable_task_events=False, **inside(groups[0])).remote()
    reclaim(cluster, good, "--yes", status=1)
    assert len(live_groups()) == 17


@pytest.mark.any_ray
def test_the_janitor_outlives_its_cluster_and_a_plan_does_not(tmp_path):
    log = tmp_path / "janitor.log"

    def actions():
        return [json.loads(line) for line in log.read_text().splitlines()]

    no_events = '--system-config={"task_events_report_interval_ms": 0}'
    with Cluster({"CPU": 4}, head_arguments=lambda _: [no_events]) as first, log.open("w") as output:
        command = ["reclaim", "--watch", "--interval", "0.5", "--idle-for", "2s", "--keep", "precious", "--yes"]
        janitor = subprocess.Popen([os.environ["RAYFIT"], *command, "--address", first.address], stdout=output)
        try:
            with first.driver():
                precious = placed([{"CPU": 1}], name="precious", lifetime="detached")
                assert "unrecorded-tasks" in {gap["code"] for gap in reclaim(first)["gaps"]}
                placed([{"CPU": 1}], name="first")
                # Its job could be running short tasks in it between any two looks.
                assert wait_for(actions)[0]["action"] == "refused"
                assert "first" in live_groups()
            with Terminal("reclaim", precious.id.hex(), "--force", "--address", first.address) as terminal:
                terminal.expect("[y/N]")
                first.close()
                with Cluster({"CPU": 4}, address=first.address) as second, second.driver():
                    terminal.type("y\n")
                    terminal.expect("another cluster")
                    assert terminal.status() == 1
                    placed([{"CPU": 1}, {"CPU": 2}], strategy="STRICT_PACK", name="second", lifetime="detached")
                    (action,) = wait_for(lambda: [action for action in actions() if action["name"] == "second"])
                    janitor.send_signal(signal.SIGTERM)
                    assert (janitor.wait(30), action["action"], live_groups()) == (0, "removed", {}), action
                    again = placement_group_table(eval(action["python"]))
                    assert (again["name"], again["strategy"], len(again["bundles"])) == ("second", "STRICT_PACK", 2)
        finally:
            janitor.kill()
    assert "precious" not in log.read_text()


@pytest.mark.any_ray
def test_idle_times_go_by_the_heads_clock(cluster, tmp_path):
    """rayfit runs with its clock an hour ahead, by a library that shifts the C library's."""
    source = tmp_path / "ahead.c"
    source.write_text(CLOCK_AHEAD)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", tmp_path / "ahead.so", source], check=True)
    placed([{"CPU": 1}], name="new")
    wait_for(lambda: by_name(reclaim(cluster)))
    for address in (cluster.address, cluster.dashboard):
        command = ["reclaim", "--idle-for", "30m", "--yes", "--json", "--address", address]
        report = json.loads(rayfit(*command, env={"LD_PRELOAD": str(tmp_path / "ahead.so")}).stdout)
        assert (by_name(report)["new"]["idle_seconds"] or 0) < 600
        assert (report["actions"], list(live_groups())) == ([], ["new"])
