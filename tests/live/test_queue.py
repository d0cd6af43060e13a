"""The queue's policy and Ray's own clients, on one cluster with three GPUs."""

import json
import re
import subprocess
from urllib.request import Request, urlopen

import pytest
from commands import Running
from queueing import Queue, bearer
from rig import IS_OLD_RAY, RAY, Cluster, Report, rayfit, wait_for
from submitting import Jobs, entrypoint

ANA, BEN, ROOT = (name * 8 for name in ("ana", "ben", "root"))


@pytest.fixture(scope="module")
def three_gpus():
    with Cluster({"CPU": 2, "GPU": 3}, dashboard=True) as cluster:
        yield cluster


@pytest.fixture
def queue(three_gpus, tmp_path):
    with Queue(three_gpus.address, tmp_path) as queue:
        yield queue
        stop(queue)


def stop(queue):
    """A server that is asked to stop gives up its lease, so the next test's need not wait for that."""
    queue.server.process.terminate()
    assert queue.server.status() == 0


def ray_job(queue, command, *arguments):
    command = [RAY, "job", command, "--address", queue.url, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=200)


def plain(text):
    return " ".join(text.split())


@pytest.mark.any_ray
def test_jobs_that_deadlock_on_ray_all_finish_through_the_queue(three_gpus, queue, tmp_path):
    direct, gate = Jobs(three_gpus), tmp_path / "direct"
    stuck = [direct.submit("one_then_another", f"gate='{gate}'") for _ in range(3)]
    wait_for(lambda: len(list(tmp_path.glob("direct.*"))) == 3)
    gate.touch()
    three_gpus.until(lambda report: "deadlock" in report.codes)

    jobs, gate = ["first", "second", "third"], tmp_path / "queued"
    for job in jobs:
        queue.submit(job, "2x{GPU:1}", entrypoint("one_then_another", f"gate='{gate}'"))
    queue.until_waits("first", "resources")
    assert all(job in queue.message("first") for job in stuck)
    for job in stuck:
        queue.client.stop_job(job)
    wait_for(lambda: list(tmp_path.glob("queued.*")), queue.describe)
    assert queue.until_waits("third", "resources")["place"] == 2
    gate.touch()
    assert queue.finish(*jobs) == [1, 1, 1]


@pytest.mark.any_ray
def test_rays_command_line_works_unchanged_and_every_view_shows_the_wait(three_gpus, queue, tmp_path):
    queue.submit("hog", "{GPU:3}", time_limit="2h")
    (work := tmp_path / "work").mkdir()
    (work / "main.sh").write_text('echo "hello from $PLACE"')
    terms = json.dumps({"rayfit/bundles": "{GPU:1}", "user": "ana"})
    flags = [
        "--working-dir",
        work,
        "--metadata-json",
        terms,
        "--runtime-env-json",
        '{"env_vars": {"PLACE": "Zanzibar"}}',
    ]
    with Running(
        RAY, "job", "submit", "--address", queue.url, "--submission-id", "hello", *flags, "--", "sh", "main.sh"
    ) as client:
        client.until("Job hello is number 1 in the queue: it needs 1 GPU, and none is free. Held by hog (3 GPU).")
        assert "should start in about" in plain(ray_job(queue, "status", "hello").stdout)
        listing = ray_job(queue, "list").stdout
        assert "hello" in listing and "PLACE" in listing and "Zanzibar" not in listing

        for address in (three_gpus.address, queue.url):
            finding = wait_for(lambda: Report("--job", "hello", "--address", address).findings)[0]  # noqa: B023
            assert (finding["code"], finding["severity"]) == ("not-admitted", "note")
        assert Jobs(three_gpus).listed()["hello"]["queue"]["place"] == 1
        assert "none is free" in urlopen(f"{queue.url}/queue").read().decode()
        assert re.search(r'rayfit_queue_jobs{.*state="waiting".*} 1', urlopen(f"{queue.url}/metrics").read().decode())
        wait_for(lambda: "not-admitted" in rayfit("why", "--job", "hello", "--state", queue.state).stdout)

        assert "was stopped" in ray_job(queue, "stop", "hog").stdout
        assert client.status() == 0 and "hello from Zanzibar" in client.out
    assert "hello from Zanzibar" in ray_job(queue, "logs", "-f", "hello").stdout
    assert not any(b"Zanzibar" in file.read_bytes() for file in queue.state.iterdir())
    assert "succeeded" in rayfit("why", "--job", "hello", "--address", queue.url).stdout
    usage = json.loads(rayfit("usage", "--by", "user", "--json", env={"RAY_ADDRESS": queue.url}).stdout)
    assert next(row for row in usage["rows"] if row["name"] == "ana")["waited_seconds"] > 0

    assert "deleted" in ray_job(queue, "delete", "hello").stdout
    with pytest.raises(RuntimeError, match="404: Job hello does not exist"):
        queue.status("hello")
    queue.submit("hello", "{GPU:1}", "echo again; exit 3")
    queue.until_status("hello", "FAILED")
    log = queue.client.get_job_logs("hello")
    assert "again" in log and "Zanzibar" not in log


def test_a_need_is_read_from_the_job_and_what_can_never_fit_is_refused(three_gpus, queue, tmp_path):
    queue.server.until("The queue is admitting jobs")
    refused = ray_job(queue, "submit", "--metadata-json", '{"rayfit/bundles": "{gpu: 1}"}', "--", "true")
    assert refused.returncode == 1 and "error[misspelled-resource]" in refused.stdout
    with pytest.raises(RuntimeError, match="2x{GPU:1}"):
        queue.submit("wide", "4x{GPU:1}", options={"entrypoint_num_gpus": 1})
    with pytest.raises(RuntimeError, match="if the driver itself does not use them"):
        queue.submit("twice", "3x{GPU:1}", options={"entrypoint_num_gpus": 1})
    with pytest.raises(RuntimeError, match="ask with --entrypoint-num-gpus"):
        queue.submit("custom", options={"entrypoint_resources": {"GPU": 1}})
    (work := tmp_path / "work").mkdir()
    (work / "run.sh").write_text("python -m verl.trainer.main_ppo trainer.n_gpus_per_node=8 trainer.nnodes=1\n")
    with pytest.raises(RuntimeError, match="verl's global_pool needs"):
        queue.client.submit_job(entrypoint="bash run.sh", runtime_env={"working_dir": str(work)})

    command = entrypoint("hold", "gpus=2", "used=0", f"until='{tmp_path / 'done'}'")
    queue.client.submit_job(entrypoint=command, submission_id="novel", entrypoint_num_cpus=0.5)
    wait_for((tmp_path / "done.placed").exists, queue.describe)
    queue.submit("own", options={"entrypoint_num_gpus": 2})
    queue.until_waits("own", "resources")
    wait_for(lambda: "novel (2 GPU)" in queue.message("own"))
    (tmp_path / "done").touch()
    queue.until_runs("own")
    queue.until_status("novel", "SUCCEEDED")

    queue.client.submit_job(entrypoint=command, submission_id="known", entrypoint_num_cpus=0.25)
    queue.until_waits("known", "resources")
    assert [queue.listed()[job]["need_source"] for job in ("own", "known")] == ["entrypoint", "last-run"]
    assert queue.listed()["known"]["needs"] == {"CPU": 0.25, "GPU": 2}
    queue.client.stop_job("known")
    assert queue.finish("own") == [1] and queue.status("known") == "STOPPED"


@pytest.mark.any_ray
def test_priority_backfill_holds_and_time_limits(queue):
    queue.submit("runs", "{GPU:2}", time_limit="1h")
    queue.until_runs("runs")
    queue.submit("older", "{GPU:3}")
    queue.submit("urgent", "{GPU:3}", priority=5)
    assert 3000 < queue.until_waits("urgent", "resources")["starts_in_seconds"] <= 3600
    queue.submit("long", "{GPU:1}", time_limit="2h")
    queue.submit("short", "{GPU:1}", time_limit="5s")
    queue.until_status("short", "FAILED")
    assert "time limit of 5s" in queue.message("short")
    wait_for(
        lambda: "at its rayfit/time-limit" in plain(rayfit("why", "--job", "short", "--address", queue.url).stdout)
    )
    assert queue.until_waits("long", "reservation")["place"] == 3

    assert queue.ask("priority", "long", "9").returncode == 0
    queue.until_runs("long")
    assert "on hold" in queue.ask("hold", "older").stdout
    assert queue.finish("long", "runs", "urgent") == [1, 1, 1]
    assert queue.until_waits("older", "held") and queue.runs("older") == 0
    wait_for(lambda: "older: it is on hold" in plain(rayfit("why", "--job", "older", "--state", queue.state).stdout))
    assert queue.ask("release", "older").returncode == 0
    assert queue.finish("older") == [1]


@pytest.mark.any_ray
def test_quotas_borrowing_and_preemption(three_gpus, tmp_path):
    teams = {"vision": {"gpus": 1, "users": {"ana": ANA}}, "speech": {"gpus": 2, "users": {"ben": BEN}}}
    queue = Queue(
        three_gpus.address, tmp_path, "--grace", "20s", teams=teams | {"ops": {"admin": True, "users": {"root": ROOT}}}
    )
    queue.token = ROOT
    with queue:
        ana, ben = queue.client_of(ANA), queue.client_of(BEN)
        queue.submit("firm", "{GPU:1}", client=ana)
        queue.submit("beyond", "{GPU:1}", client=ana)
        queue.until_waits("beyond", "quota")
        wait_for(lambda: "the team runs firm" in plain(Jobs(three_gpus).text("beyond")))

        # It takes longer to save than Ray's own grace of 3 s allows.
        saving = f"import os, signal, time; path = '{tmp_path}/borrower'\n" + (
            "def save(*_): time.sleep(4); print('saved', flush=True); os._exit(1)\n"
            "signal.signal(signal.SIGTERM, save); print('training', flush=True)\n"
            "while not os.path.exists(path + '.end'): time.sleep(0.1)"
        )
        (tmp_path / "saving.py").write_text(saving)
        queue.submit("borrower", "{GPU:2}", f"python {tmp_path}/saving.py; exit", client=ana, preemptible=True)
        env = {"RAY_JOB_HEADERS": json.dumps(bearer(ANA))} if IS_OLD_RAY else {"RAY_AUTH_TOKEN": ANA}
        with Running(RAY, "job", "logs", "-f", "--address", queue.url, "borrower", env=env) as follower:
            follower.until("training")
            with pytest.raises(RuntimeError, match="not yours, but ana's"):
                ben.stop_job("borrower")
            queue.submit("owner", "{GPU:2}", client=ben)
            queue.until_runs("owner")
            assert queue.status("borrower") == "PENDING" and queue.status("firm") == "RUNNING"
            assert queue.finish("owner", "borrower") == [1, 2]
            assert follower.status() == 0
            assert re.search("training.*saved.*queued again.*training", follower.out, re.DOTALL), follower.out

        teams["vision"]["gpus"] = 0
        queue.set_teams(teams | {"ops": {"admin": True, "users": {"root": ROOT}}})
        wait_for(lambda: "warning[not-admitted]" in Jobs(three_gpus).text("beyond"))
        teams["vision"]["gpus"] = 2
        queue.set_teams(teams | {"ops": {"admin": True, "users": {"root": ROOT}}})
        assert queue.finish("beyond", "firm") == [1, 1]
        stop(queue)


def test_a_job_with_no_quota_does_not_shield_a_borrower(three_gpus, tmp_path):
    teams = {"vision": {"gpus": 0}, "speech": {"gpus": 2}, "ops": {}}
    with Queue(three_gpus.address, tmp_path, teams=teams) as queue:
        queue.submit("guest", "{GPU:3}", team="vision", preemptible=True)
        queue.until_runs("guest")
        queue.submit("ahead", "{GPU:1}", team="ops", priority=5)
        queue.until_waits("ahead", "resources")
        queue.submit("lender", "{GPU:2}", team="speech")
        assert queue.finish("ahead", "lender") == [1, 1]
        queue.until_runs("guest", 2)
        assert queue.finish("guest") == [2]
        stop(queue)


@pytest.mark.any_ray
def test_a_job_that_was_stopped_in_the_queue_keeps_its_own_cause(three_gpus, queue):
    def why(*arguments):
        return plain(rayfit("why", "--job", "cancelled", *arguments, env={"RAY_ADDRESS": queue.url}).stdout)

    queue.submit("blocker", "{GPU:3}")
    queue.until_runs("blocker")
    queue.submit("foremost", "{GPU:3}")
    queue.submit("cancelled", "{GPU:2}")
    wait_for(lambda: "job cancelled: it needs 2 GPU" in why("--at", "now"), why)
    wait_for(lambda: Jobs(three_gpus).listed()["cancelled"]["waited_seconds"] > 5)
    queue.client.stop_job("cancelled")
    wait_for(lambda: "Job cancelled was stopped" in why(), why)
    assert Jobs(three_gpus).listed("--all")["cancelled"]["state"] == "STOPPED"
    assert why().endswith("rayfit why --job cancelled --at now")
    wait_for(lambda: why("--address", queue.url).endswith(f"rayfit why --job cancelled --server {queue.url}"))
    wait_for(lambda: "Job cancelled was stopped" in why("--at", "now"), lambda: why("--at", "now"))
    assert "job cancelled: it needs 2 GPU" in why("--server", queue.url)
    assert queue.finish("blocker", "foremost") == [1, 1]


@pytest.mark.any_ray
def test_an_id_that_ray_has_is_refused_until_its_job_is_deleted(three_gpus, queue):
    first = f"echo of the first; until [ -e {queue.folder}/nightly.end ]; do sleep 0.1; done"
    queue.submit("nightly", command=first, client=Jobs(three_gpus).client)
    queue.server.until("The queue is admitting jobs")
    queue.until_status("nightly", "RUNNING")
    # This makes the queue take a snapshot that lists `nightly`, and that outlives its deletion.
    queue.submit("in-between")
    assert queue.finish("in-between") == [1]
    assert queue.finish("nightly") == [1]
    with pytest.raises(RuntimeError, match="already exists"):
        queue.submit("nightly")

    queue.client.delete_job("nightly")
    queue.submit("nightly", command="echo of the second")
    assert queue.finish("nightly") == [2]
    log = queue.client.get_job_logs("nightly")
    assert "of the second" in log and "of the first" not in log


def test_a_deleted_job_that_ray_records_again_stays_deleted(three_gpus, queue):
    direct = Jobs(three_gpus).client

    def delete_as_it_ends():
        """Returns one of the jobs deleted so far that Ray has again, since it noticed the supervisor's exit late."""
        job = direct.submit_job(entrypoint="true")
        wait_for(lambda: direct.get_job_status(job).is_terminal(), pause=0.02)
        direct.delete_job(job)
        deleted.append(job)
        return next((it.submission_id for it in direct.list_jobs() if it.submission_id in deleted), None)

    deleted = []
    job = wait_for(delete_as_it_ends)
    queue.server.until("The queue is admitting jobs")
    assert job not in [it.submission_id for it in queue.client.list_jobs()]
    with pytest.raises(RuntimeError, match="404"):
        queue.status(job)
    for address in (three_gpus.address, three_gpus.dashboard):
        listing = rayfit("jobs", "--all", "--address", address)
        assert listing.returncode == 0 and job not in listing.stdout
        assert "supervisor" not in rayfit("why", "--job", job, "--address", address).stdout
    queue.submit(job)
    assert queue.finish(job) == [1]


def test_a_job_that_ray_refuses_or_could_mistake_harms_no_other(queue, tmp_path):
    queue.server.until("The queue is admitting jobs")
    said_at_start = len(queue.server.err)
    queue.submit("bystander", "{GPU:1}", entrypoint("hold", "gpus=1", "used=0", f"until='{tmp_path}/bystander.end'"))
    # The agent refuses a request of over 1 MiB, which this one is once the head has escaped it.
    oversized = {"entrypoint": "true", "submission_id": "oversized", "metadata": {"note": "é" * 300_000}}
    body = json.dumps(oversized, ensure_ascii=False).encode()
    urlopen(Request(f"{queue.url}/api/jobs/", body, bearer(queue.token)))
    queue.until_status("oversized", "FAILED")
    assert "Ray refused" in queue.message("oversized") and "TooLarge" in queue.message("oversized")

    driver = wait_for(lambda: queue.client.get_job_info("bystander").job_id)
    queue.submit(driver, "{GPU:1}")
    wait_for(lambda: not queue.listed()[driver]["queue"])
    queue.client.stop_job(driver)
    queue.until_status(driver, "STOPPED")
    assert queue.finish("bystander") == [1] and "No job is admitted" not in queue.server.err[said_at_start:]


def test_a_removal_that_is_suggested_through_the_queue_names_the_gcs(queue, tmp_path):
    queue.submit("idle", "{GPU:1}", entrypoint("hold", "gpus=1", "used=0", f"until='{tmp_path}/idle.end'"))

    def reclaim(*arguments):
        result = rayfit("reclaim", *arguments, env={"RAY_ADDRESS": queue.url})
        return result.stdout + result.stderr

    command = wait_for(lambda: re.search(r"rayfit reclaim (\w{12}) .*", reclaim()), reclaim)
    assert command[0].endswith("--address HEAD:6379")
    assert "that address is rayfit's queue" in plain(reclaim(command[1], "--yes"))
    assert queue.finish("idle") == [1]


def test_a_second_queue_stands_by(three_gpus, queue, tmp_path):
    queue.server.until("The queue is admitting jobs")
    (tmp_path / "second").mkdir()
    with Queue(three_gpus.address, tmp_path / "second") as second:
        second.server.until("another rayfit queue is at work")
        with pytest.raises(RuntimeError, match="submit to that"):
            second.submit("refused")
