"""Submitted jobs in every view, and the states in which a job asks Ray for nothing."""

import json
import re

import pytest
from commands import Running
from ray.experimental.internal_kv import _internal_kv_del, _internal_kv_put
from rig import RAY, Cluster, rayfit, wait_for
from submitting import HANGS, Jobs, entrypoint_options

import rayfit as package

pytestmark = pytest.mark.any_ray


@pytest.fixture(scope="module")
def one_node():
    with Cluster({"CPU": 4, "GPU": 4}, dashboard=True) as cluster:
        yield cluster


@pytest.fixture
def jobs(one_node):
    yield (jobs := Jobs(one_node))
    jobs.clean_up()


def test_a_job_is_named_and_charged_in_every_view(jobs, tmp_path):
    address = jobs.cluster.address
    metadata = {"user": "ana", "rayfit/team": "vision", "team": "other", "job_name": "warm-up"}
    holder = jobs.submit_command("holder", "sleep 3600", entrypoint_num_gpus=3, metadata=metadata)
    jobs.until_status(holder, "RUNNING")
    waiter = jobs.submit("actors", "gpus=2")

    for route in (address, jobs.cluster.dashboard):
        report = jobs.until(waiter, "busy", route)
        assert [each["submission_id"] for each in report["busy"]["holders"]] == [holder]
    assert jobs.why(report.json["job"]["drivers"][0]).json["job"]["id"] == waiter
    assert package.why(job=waiter, address=address).findings[0].code == "busy"

    report = jobs.why(holder)
    assert (report.status, report.findings) == (0, [])
    assert "has not called ray.init" in report.json["summary"]

    listed = jobs.listed()
    assert list(listed) == [waiter, holder]
    assert (listed[waiter]["cause"], listed[waiter]["waiting"][0]["bundles"]) == ("busy", [{"GPU": 2}])
    described = [listed[holder][field] for field in ("user", "team", "name", "holds", "entrypoint", "state")]
    assert described == ["ana", "vision", "warm-up", {"GPU": 3}, "sleep 3600", "RUNNING"]

    assert rayfit("snapshot", "-o", saved := tmp_path / "cluster.json", "--address", address).returncode == 0
    for command in (["jobs"], ["status"], ["status", "--usage"], ["why"]):
        for source in (["--address", address], [saved]):
            text = rayfit(*command, *source).stdout
            print(text)
            assert holder in text and not re.search("_ray_internal|Dashboard|JobSupervisor|01000000", text)

    jobs.stop(holder)
    jobs.finishes(waiter)
    assert jobs.listed() == {}
    assert {holder: "STOPPED", waiter: "SUCCEEDED"}.items() <= {
        id: job["state"] for id, job in jobs.listed("--all").items()
    }.items()


def test_a_pending_job_gets_the_flag_that_lets_it_start(jobs):
    job = jobs.submit_command("large", "true", entrypoint_num_gpus=8)
    report = jobs.until(job, "exceeds-node")
    assert report.json["job"]["state"] == "PENDING" and report["exceeds-node"]["waiting"][0]["age_seconds"] is not None
    fix = report.fix("exceeds-node")
    assert fix["settings"] == ["--entrypoint-num-gpus 4"] and "python" not in fix
    jobs.finishes(jobs.submit_command("smaller", "true", **entrypoint_options(fix["settings"])))

    result = rayfit("reclaim", "--job", job, "--json", "--address", jobs.cluster.address)
    (candidate,) = json.loads(result.stdout)["candidates"]
    jobs.cluster.shell(candidate["command"])
    jobs.until_status(job, "FAILED")


def test_a_job_that_nothing_starts(jobs):
    """An agent that dies between recording a job and making its supervisor leaves only the record."""
    key, record = "_ray_internal_job_info_lost", {"status": "PENDING", "entrypoint": "true", "start_time": 1}
    with jobs.cluster.connected():
        _internal_kv_put(key, json.dumps(record), namespace="job")
        try:
            assert jobs.until("lost", "job-not-started").status == 1
            assert jobs.cluster.why().codes == {"job-not-started"}
        finally:
            _internal_kv_del(key, namespace="job")


def test_failed_jobs_get_their_error_without_secrets(jobs):
    failed = jobs.submit("fail", runtime_env={"env_vars": {"DB_PASSWORD": "hunter2-hunter2"}})
    unbuilt = jobs.submit_command("unbuilt", "true", runtime_env={"working_dir": "file:///no/such.zip"})
    for route in (jobs.cluster.address, jobs.cluster.dashboard):
        report = jobs.until(failed, "job-failed", route)
        assert report["job-failed"]["details"] == ["last error: ValueError: cannot log in with ***"]
        assert (
            "No such file" in jobs.until(unbuilt, "worker-start-failure", route)["worker-start-failure"]["details"][0]
        )
    assert jobs.cluster.why().status == 0
    assert jobs.listed("--all")[failed]["cause"] == "job-failed"
    assert rayfit("why", "--job", "nonsense", "--address", jobs.cluster.address).returncode == 2


def test_reclaim_lists_an_idle_actor_and_ends_it_only_by_id(jobs):
    jobs.finishes(job := jobs.submit("leave_actor"))

    def reclaim(*arguments):
        return json.loads(rayfit("reclaim", "--json", "--address", jobs.cluster.address, *arguments).stdout)

    (candidate,) = wait_for(lambda: reclaim("--job", job, "--idle-for", "2s")["candidates"])
    print(jobs.cluster.text("reclaim"))
    assert (candidate["name"], candidate["holds"], candidate["standing"]) == ("cache", {"GPU": 1}, "idle")
    assert jobs.listed()[job]["holds"] == {"GPU": 1}
    assert reclaim("--yes", "--idle-for", "1s")["actions"] == []
    jobs.cluster.shell(candidate["command"])
    assert reclaim("--idle-for", "1ms")["candidates"] == []


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["--", "python", HANGS, "actors", "gpus=8"], "STOPPED"), (["--entrypoint-num-gpus=8", "--", "true"], "FAILED")],
    ids=["running", "pending"],
)
def test_run_follows_a_submitted_job_and_ends_it(jobs, arguments, status):
    bystander = jobs.submit_command("bystander", "sleep 3600")
    jobs.until_status(bystander, "RUNNING")
    submit = [RAY, "job", "submit", "--address", jobs.cluster.dashboard, *arguments]
    with Running("rayfit", "run", "--grace", "3s", "--", *submit) as run:
        run.until("error[exceeds-node]")
        assert run.status() == 1
        print(run.err)
        jobs.until_status(re.search(r"ending job (raysubmit_\w+)", run.err)[1], status)
    assert jobs.status(bystander) == "RUNNING"
