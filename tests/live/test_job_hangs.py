"""Submitted jobs that hang although each of their requests would fit alone. Each printed fix is applied as written."""

import json
import os
import signal
import subprocess

import pytest
import serving
from rig import Cluster, Report, free_port, rayfit, wait_for
from submitting import Jobs, entrypoint_options


@pytest.fixture(scope="module")
def one_node():
    with Cluster({"CPU": 4, "GPU": 4}, dashboard=True) as cluster:
        yield cluster


@pytest.fixture
def jobs(one_node):
    yield (jobs := Jobs(one_node))
    jobs.clean_up()


def settings(report, code, kind="resize"):
    return report.fix(code, kind)["settings"]


@pytest.mark.any_ray
def test_an_entrypoint_that_holds_what_its_workers_need(jobs):
    job = jobs.submit("actors", "count=4", entrypoint_num_gpus=1)
    report = jobs.until(job, "deadlock")
    assert "entrypoint keeps 1 GPU" in report["deadlock"]["summary"]
    jobs.until(job, "deadlock", jobs.cluster.dashboard)
    jobs.stop(job)
    jobs.finishes(jobs.submit("actors", "count=4", **entrypoint_options(settings(report, "deadlock"))))


@pytest.mark.any_ray
def test_two_jobs_that_each_hold_a_part(jobs, tmp_path):
    large, small = (jobs.submit("halves", f"folder='{tmp_path}'", f"first={first}") for first in (2, 1))
    assert jobs.until(small, "deadlock").fix("deadlock", "stop-jobs")["jobs"] == [large]
    jobs.until(large, "deadlock", jobs.cluster.dashboard)
    report = jobs.cluster.expect("warning deadlock")
    print(jobs.cluster.text(), jobs.cluster.text("jobs"))
    assert {job["submission_id"] for job in report["deadlock"]["jobs"]} == {large, small}
    assert report.fix("deadlock", "stop-jobs")["jobs"] == [small]
    # Ray would obey these leftovers from another cluster before the command's own address.
    leftovers = dict.fromkeys(("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"), f"http://127.0.0.1:{free_port()}")

    def stop_command(address, env):
        # Old Ray lists no jobs while one driver is slow to answer.
        report = wait_for(lambda: "deadlock" in (found := Report("--address", address, env=env)).codes and found)
        return report.fix("deadlock", "stop-jobs")["command"]

    assert stop_command("auto", {"RAY_ADDRESS": jobs.cluster.address}).startswith("ray job stop")
    subprocess.run(stop_command(jobs.cluster.address, leftovers), shell=True, check=True, env=os.environ | leftovers)
    jobs.finishes(large)


@pytest.mark.any_ray
def test_a_group_behind_a_stream_of_tasks(jobs, tmp_path):
    # This job starts first, because old Ray may start no other worker while the stream keeps asking for new ones.
    job = jobs.submit("group", "gpus=3", f"gate='{tmp_path / 'gate'}'")
    jobs.until_status(job, "RUNNING")
    sender = jobs.submit("stream")
    # Ray lists a task a second after it starts, so it seldom lists all four of these at once.
    wait_for(lambda: "GPU" in jobs.listed()[sender]["holds"])
    jobs.cluster.expect("note busy")
    (tmp_path / "gate").touch()
    report = jobs.until(job, "starved")
    assert sender in report["starved"]["summary"]
    assert jobs.why(sender).status == 0
    jobs.cluster.shell(report.fix("starved", "stop-jobs")["command"])
    jobs.finishes(job)


def test_a_pool_that_starves_its_own_read(jobs):
    job = jobs.submit("pool")
    report = jobs.until(job, "deadlock")
    assert '"ReadRange"' in report["deadlock"]["summary"] and '"MapBatches(Embed)"' in report["deadlock"]["summary"]
    jobs.until(job, "deadlock", jobs.cluster.dashboard)
    jobs.stop(job)
    jobs.finishes(jobs.submit("pool", *settings(report, "deadlock")))


def test_data_under_train_with_no_gpu_left(jobs):
    job = jobs.submit("train", "num_workers=3", "with_data=True")
    report = jobs.until(job, "deadlock")
    assert settings(report, "deadlock") == ["num_workers=2"]
    assert settings(jobs.until(job, "deadlock", jobs.cluster.dashboard), "deadlock") == ["num_workers=2"]
    jobs.stop(job)
    jobs.finishes(jobs.submit("train", "with_data=True", *settings(report, "deadlock")))


def test_train_gets_its_own_setting_and_one_wait_across_its_groups(jobs):
    impatient = {"env_vars": {"RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "4"}}
    job = jobs.submit("train", "num_workers=5", runtime_env=impatient)
    report = jobs.until(job, "exceeds-cluster")
    assert settings(report, "exceeds-cluster", "rewrite") == ["num_workers=4"]
    assert "placement_group(" not in json.dumps(report.json)
    (first,) = report["exceeds-cluster"]["waiting"][0]["ids"]
    waiting = lambda: (jobs.why(job).json["job"]["waiting"] or [{"ids": [first]}])[0]  # noqa: E731
    later = wait_for(lambda: (now := waiting())["ids"] != [first] and now)
    assert later["age_seconds"] >= 4


@pytest.mark.any_ray
def test_a_framework_that_waits_for_its_last_group(jobs):
    job = jobs.submit("verl", "trainer.n_gpus_per_node=4", "trainer.nnodes=2")
    report = jobs.until(job, "exceeds-cluster")
    assert "reclaim" not in json.dumps(report.json)
    result = rayfit("reclaim", "--yes", "--idle-for", "1ms", "--json", "--address", jobs.cluster.address)
    assert json.loads(result.stdout)["candidates"] == []
    assert settings(report, "exceeds-cluster") == ["trainer.n_gpus_per_node=4", "trainer.nnodes=1"]
    jobs.stop(job)
    jobs.finishes(jobs.submit("verl", *settings(report, "exceeds-cluster")))


@pytest.mark.any_ray
def test_an_actor_that_keeps_dying_and_one_that_never_starts(jobs):
    crashing, unbuilt = jobs.submit("crash"), jobs.submit("bad_environment")
    assert 'Flaky" keeps dying' in jobs.until(crashing, "crash-loop")["crash-loop"]["summary"]
    assert "No such file" in jobs.until(unbuilt, "worker-start-failure")["worker-start-failure"]["details"][0]
    jobs.cluster.until(lambda report: report.codes == {"crash-loop", "worker-start-failure"})
    jobs.until(crashing, "crash-loop", jobs.cluster.dashboard)
    jobs.stop(crashing), jobs.stop(unbuilt)
    jobs.cluster.expect()


@pytest.mark.any_ray
def test_tasks_that_the_memory_monitor_keeps_killing(jobs):
    """The new node's threshold is below what the machine uses already."""
    monitor = {"RAY_memory_monitor_refresh_ms": "1000", "RAY_memory_usage_threshold": "0.001"}
    node = jobs.cluster.add({"small": 2, "env": monitor})
    try:
        job = jobs.submit("hog")
        report = jobs.cluster.until(lambda report: report.codes >= {"out-of-memory"} and report.status == 1)
        print(jobs.text(job))
        used, users = report["out-of-memory"]["details"]
        assert "127.0.0.1" in used and "the largest users were" in users
        assert jobs.listed()[job]["cause"] == "out-of-memory"
        jobs.stop(job)
    finally:
        jobs.cluster.kill(node)


def test_a_replica_that_keeps_dying_and_one_too_many(jobs):
    cluster = jobs.cluster
    serving.deploy(cluster, serving.config(chat={"num_replicas": 2, "ray_actor_options": {"num_gpus": 3}}))
    try:
        cluster.shell(cluster.expect("warning busy").fix("busy", "resize")["command"] + " --yes")
        ended = []

        def new_replicas():
            running = serving.running(serving.deployments(cluster)["chat"])
            return [each["pid"] for each in running if each["pid"] not in ended]

        while len(ended) < 3:
            (pid,) = wait_for(new_replicas)
            os.kill(pid, signal.SIGKILL)
            ended.append(pid)
        report = cluster.until(lambda report: "crash-loop" in report.codes)
        print(cluster.text())
        assert 'application "chat" keeps dying' in report["crash-loop"]["summary"]
    finally:
        serving.call(cluster, "DELETE")
