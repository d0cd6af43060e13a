"""Whatever is killed, each job of the queue runs exactly once."""

import os
import random
import time

import pytest
from outages import Part, frozen, redis
from queueing import Queue
from rig import Cluster, wait_for

NODE = {"CPU": 2, "GPU": 4}
ENV = {"RAY_gcs_rpc_server_reconnect_timeout_s": "600"}


def working_dir(folder, name):
    (work := folder / f"{name}-work").mkdir()
    (work / "note").write_text(f"the note of {name}")
    return {"command": "cat note", "options": {"runtime_env": {"working_dir": str(work)}}}


@pytest.fixture(scope="module")
def fragile():
    with redis() as store, Cluster({**NODE, "env": {"RAY_REDIS_ADDRESS": store}}, dashboard=True, env=ENV) as cluster:
        # It would end the whole node with its first child.
        cluster.nodes[0].suspend()
        yield cluster


@pytest.mark.redis
def test_a_kill_at_each_step_and_a_restart_of_the_gcs(fragile, tmp_path):
    teams = {"default": {}, "gated": {"gpus": 2}}
    with Queue(fragile.address, tmp_path, teams=teams) as queue:
        queue.submit("running", "{GPU:1}", team="gated")
        queue.submit("ending", "{GPU:1}", team="gated")
        queue.submit("posted", "{GPU:1}", team="gated")
        queue.submit("uploading", "{GPU:1}", team="gated", **working_dir(tmp_path, "uploading"))
        queue.submit("waiting", "{GPU:4}", priority=-1)
        for job in ("running", "ending"):
            queue.until_status(job, "RUNNING")

        # Two jobs are let in together. One's POST and the other's first call for its package get no answer.
        with frozen(Part(fragile.nodes[0], "dashboard.py").process):
            queue.set_teams(teams | {"gated": {"gpus": 4}})
            for job in ("posted", "uploading"):
                queue.until_waits(job, "starting")
            queue.submit("received", "{CPU:1}")
            queue.kill()
        queue.end("ending")
        queue.start()
        assert queue.finish("ending", "uploading", "received") == [1, 1, 1]
        assert "the note of uploading" in queue.client.get_job_logs("uploading")

        queue.until_status("posted", "RUNNING")
        gcs = Part(fragile.nodes[0], "gcs_server")
        gcs.kill()
        queue.server.until("the cluster does not answer")
        queue.submit("meanwhile", "{CPU:1}")
        gcs.start()
        try:
            assert queue.finish("running", "posted", "waiting", "meanwhile") == [1, 1, 1, 1]
        finally:
            gcs.kill()


def test_waiting_jobs_outlive_the_cluster_with_their_working_directories(tmp_path):
    """KILLS=N first kills the server N times at random moments. WAIT=SECONDS lets a job wait for that long."""
    with Cluster(NODE, dashboard=True, env=ENV) as first, Queue(first.address, tmp_path) as queue:
        for kill in range(int(os.environ.get("KILLS", 1))):
            queue.submit(f"killed{kill}", "{GPU:1}", "true")
            time.sleep(random.Random(kill).choice([0.01, 0.03, 0.1, 0.3, 3]) * random.Random(-kill).random())
            queue.restart()
            assert queue.finish(f"killed{kill}") == [1]

        queue.submit("lost", "{GPU:4}")
        queue.submit("patient", "{GPU:1}", **working_dir(tmp_path, "patient"))
        queue.until_status("lost", "RUNNING")
        queue.until_runs("lost")
        time.sleep(int(os.environ.get("WAIT", 0)))
        first.close()
        wait_for(lambda: "the cluster does not answer" in queue.message("patient"))
        with Cluster(NODE, dashboard=True, env=ENV, address=first.address):
            assert queue.finish("patient") == [1]
            assert "the note of patient" in queue.client.get_job_logs("patient")
            assert (queue.status("lost"), queue.runs("lost")) == ("FAILED", 1)
            assert "It is not run again" in queue.message("lost")
