import json
import os
import signal
import subprocess

import pytest
from ray.util.placement_group import placement_group
from rig import Cluster, Report, rayfit, wait_for
from work import actor, inside, nap, placed, running

SECRET = "hunter2-hunter2"


@pytest.mark.any_ray
@pytest.mark.parametrize("route", ["address", "dashboard"])
def test_status_splits_used_from_reserved(cluster, route):
    group = placed([{"CPU": 3, "GPU": 1}], name="trial")
    _work = [running(num_cpus=1, **inside(group)), running(name="server", num_cpus=2)]

    def status():
        return json.loads(rayfit("status", "--json", "--address", getattr(cluster, route)).stdout)

    wait_for(lambda: status()["resources"][0] == {"name": "CPU", "total": 7, "used": 3, "idle": 2, "free": 2}, status)
    assert [holder["name"] for holder in status()["holders"]] == ["trial", "server"]
    assert len(status()["nodes"]) == 2
    assert '"trial"' in cluster.text("status")


@pytest.mark.any_ray
def test_secrets_and_control_characters_go_nowhere(two_nodes, tmp_path):
    with two_nodes.driver(runtime_env={"env_vars": {"KEY": SECRET}}) as cluster:
        _work = [running(name="evil\x1b[2J\x9b", num_gpus=2), actor(num_gpus=2), nap.options(num_gpus=2).remote()]
        cluster.expect("warning busy")
        for address in (cluster.address, cluster.dashboard):
            for command in (["why"], ["why", "--json"], ["status"], ["status", "--json"], ["snapshot", "-o", "-"]):
                result = rayfit(*command, "--address", address)
                assert "evil" in result.stdout
                for unwanted in (SECRET, os.environ["RAY_AUTH_TOKEN"], "\x1b", "\x9b"):
                    assert unwanted not in result.stdout + result.stderr


def test_ways_to_name_the_cluster(cluster):
    assert not Report(env={"RAY_ADDRESS": cluster.address}).gaps
    assert "dashboard-only" in Report(env={"RAY_ADDRESS": cluster.dashboard}).gaps
    assert "dashboard-only" in cluster.why(cluster.dashboard.removeprefix("http://")).gaps
    assert rayfit("why", "--address", f"http://{cluster.address}").returncode == 3
    assert rayfit("why").stdout == cluster.text()


@pytest.mark.parametrize("route", ["address", "dashboard"])
def test_tokens(two_nodes, route, tmp_path):
    def why(**env):
        return rayfit("why", "--address", getattr(two_nodes, route), env={"HOME": str(tmp_path), **env})

    for result, message in [
        (why(RAY_AUTH_TOKEN=SECRET), "refused the token"),
        (why(RAY_AUTH_TOKEN=None), "needs a token"),
    ]:
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (3, "", 1)
        assert message in result.stderr
        assert SECRET not in result.stderr
    saved = tmp_path / ".ray/auth_token"
    saved.parent.mkdir()
    saved.write_text(os.environ["RAY_AUTH_TOKEN"] + "\r\n")
    assert why(RAY_AUTH_TOKEN=None).returncode == 0
    assert why(RAY_AUTH_TOKEN=None, HOME="/", RAY_AUTH_TOKEN_PATH=str(saved)).returncode == 0


def test_a_cluster_without_auth_is_sent_no_token():
    with Cluster({"CPU": 1}, dashboard=True, env={"RAY_AUTH_MODE": "disabled", "RAY_AUTH_TOKEN": ""}) as cluster:
        assert cluster.why().status == cluster.why(cluster.dashboard).status == 0


def test_a_failed_snapshot_keeps_the_old_file(two_nodes, tmp_path):
    saved = tmp_path / "saved.json"
    saved.write_text("old")
    assert rayfit("snapshot", "-o", saved, "--address", two_nodes.address, env={"RAY_AUTH_TOKEN": "x"}).returncode == 3
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    assert rayfit("snapshot", "-o", tmp_path / "no/such/folder", "--address", two_nodes.address).returncode == 2


def test_watch_follows_the_cluster_and_outlives_a_stalled_gcs(cluster):
    command = [os.environ["RAYFIT"], "status", "--watch", "--json", "--interval=0.2", "--timeout=2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    watch = subprocess.Popen([*command, "--address", cluster.address], **pipes)
    (gcs,) = (process for process in cluster.nodes[0].children() if process.name() == "gcs_server")
    try:
        assert json.loads(watch.stdout.readline())["findings"] == []
        gcs.send_signal(signal.SIGSTOP)
        assert "did not answer" in watch.stderr.readline()
        gcs.send_signal(signal.SIGCONT)
        placement_group([{"CPU": 5}])
        assert any("exceeds-node" in line for line in watch.stdout)
        watch.stdout.close()
        placement_group([{"CPU": 6}])
        assert watch.wait(60) == 0
    finally:
        gcs.send_signal(signal.SIGCONT)
        watch.kill()


@pytest.mark.any_ray
def test_a_group_that_lost_its_node():
    quick = {"RAY_health_check_initial_delay_ms": "0", "RAY_health_check_period_ms": "500"}
    with Cluster({"CPU": 2}, env=quick) as cluster, cluster.driver():
        # Added now, since old Ray attaches a driver to any node, and the driver would die with this one.
        cluster.add({"CPU": 2, "ssd": 1})
        _groups = [placed([{"CPU": 1}] * 2, strategy="STRICT_SPREAD"), placed([{"ssd": 1}])]
        cluster.kill(cluster.nodes[1])
        report = cluster.expect("error too-few-nodes", "error unknown-resource")
        assert any("died" in detail for detail in report["unknown-resource"]["details"])
