import contextlib
import http.server
import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import manual
import pytest
import ray
import requests
import serving
import yaml
from ray import serve
from ray.experimental.internal_kv import _internal_kv_put
from rig import IS_OLD_RAY, Cluster, rayfit, wait_for

STORY = Path(__file__).parents[2] / "examples/story1-live"
SECRET = "hunter2"


@pytest.fixture(scope="module")
def host():
    """With a neighbour under load, which must keep its replica and fail no request whatever the tests do."""
    node = {"CPU": 16, "GPU": 2, "accelerator_type:T4": 1, "accelerator_type_t4": 1, "disk": 1, "slot": 2}
    env = {"PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(STORY)])}
    with Cluster(node, dashboard=True, env=env) as cluster, ThreadPoolExecutor() as pool:
        config = serving.config(neighbour={})
        config["applications"][0].update(runtime_env={"env_vars": {"KEY": SECRET}}, args={"seed": 2**70, "rate": 1.0})
        serving.deploy(cluster, {**config, "target_capacity": 99})
        wait_for(lambda: serving.status(cluster, "neighbour") == "RUNNING")
        before, done = globals_and_neighbour(cluster), threading.Event()

        def load():
            processes = []
            while not done.wait(0.2):
                processes.append(serving.ask("neighbour").json()["pid"])
            return processes

        answers = pool.submit(load)
        try:
            yield cluster
        finally:
            done.set()
        assert len(set(answers.result())) == 1
        assert globals_and_neighbour(cluster) == before


def globals_and_neighbour(cluster):
    instance = serving.call(cluster, "GET").json()
    options = [instance[key] for key in ("proxy_location", "http_options", "grpc_options", "target_capacity")]
    return options, instance["applications"]["neighbour"]["deployed_app_config"]


def app(address, *arguments, status=0, **options):
    result = rayfit("app", *arguments, "--json", "--address", address, **options)
    assert result.returncode == status, result.stdout + result.stderr
    assert SECRET not in result.stdout + result.stderr
    printed = json.loads(result.stdout)
    return printed.get("error", printed)


def apply(cluster, name, *flags, import_path="serving:build", status=0, **fields):
    config = {"name": name, "route_prefix": f"/{name}", "import_path": import_path, **fields}
    return app(cluster.address, "apply", "-", "--yes", *flags, status=status, stdin=json.dumps(config))


def stored(cluster, name):
    return serving.call(cluster, "GET").json()["applications"].get(name, {}).get("deployed_app_config")


def codes(report):
    return [finding["code"] for finding in report["findings"]]


@pytest.mark.any_ray
def test_a_stuck_application_is_edited_and_keeps_what_its_code_set(host):
    apply(host, "stuck", "--no-wait", import_path="serving:wants_a10g", runtime_env={"env_vars": {"KEY": SECRET}})
    finding = host.expect("error wrong-accelerator")["wrong-accelerator"]
    assert (finding["waiting"][0]["applications"], finding["waiting"][0]["deployments"]) == (["stuck"], ["Model"])
    assert "accelerator_type:A10G" in app(host.address, "show", "stuck", status=1)["findings"][0]["summary"]
    assert serving.status(host, "stuck") == "DEPLOYING"

    host.shell(finding["fixes"][0]["command"] + " --yes")
    answer = serving.ask("stuck").json()
    assert (len(answer["gpus"]), answer["KEY"], answer["OWN"]) == (1, SECRET, "code")
    options = serving.deployments(host)["stuck"]["deployment_config"]["ray_actor_options"]
    assert (options["num_cpus"], options["resources"], options["accelerator_type"]) == (0.5, {"disk": 1}, "T4")

    refused = app(host.address, "set", "stuck", "--num-gpus", 3, "--yes", status=1)
    assert (refused["outcome"], codes(refused)) == ("refused", ["exceeds-node"])
    # It needs the only disk, which its own replica gives back.
    assert app(host.address, "set", "stuck", "--num-cpus", 1)["outcome"] == "planned"
    assert serving.ask("stuck").json() == answer


@pytest.mark.any_ray
def test_an_application_is_stopped_started_restarted_and_rolled_back(host):
    apply(host, "other", runtime_env={"env_vars": {"KEY": SECRET}}, args={"size": 3})
    original = stored(host, "other")
    app(host.address, "stop", "other", "--yes")
    assert serving.status(host, "other") is None
    assert app(host.address, "show", "other")["applications"][0]["status"] == "STOPPED"
    app(host.address, "start", "other", "--yes")
    assert stored(host, "other") == original

    first = serving.ask("other").json()
    app(host.address, "restart", "other", "--yes")
    second = serving.ask("other").json()
    assert second["pid"] != first["pid"] and second["KEY"] == SECRET

    app(host.address, "set", "other", "--num-cpus", 0.25, "--yes")
    assert serving.deployments(host)["other"]["deployment_config"]["ray_actor_options"]["num_cpus"] == 0.25
    app(host.address, "rollback", "other", "--yes")
    assert serving.deployments(host)["other"]["deployment_config"]["ray_actor_options"]["num_cpus"] == 1
    made_by = [revision["made_by"] for revision in app(host.address, "history", "other")["revisions"]]
    assert made_by == ["apply", "restart", "set", "rollback"]


def plan_of(report):
    (replicas,) = report["changes"][0]["replicas"]
    return replicas["restart"], replicas["serving_meanwhile"]


@pytest.mark.any_ray
def test_a_plan_says_whether_the_replica_restarts(host):
    apply(host, "scaled")
    # Old Ray restarts a deployment when a config first lists it. There the range drops an override, which restarts too.
    expected = ["perhaps" if IS_OLD_RAY else "no", "yes", "no"]
    for replicas, restart in zip(["1", "1:3", "1:4"], expected):
        before = serving.ask("scaled").json()["pid"]
        report = app(host.address, "set", "scaled", "--replicas", replicas, "--yes")
        assert (serving.ask("scaled").json()["pid"] == before) == (restart == "no")
        assert plan_of(report) == (restart, 1 if restart == "no" else 0)
        assert not any("ignores" in warning for warning in report["warnings"])
    app(host.address, "stop", "scaled", "--yes", "--no-wait")


def test_a_change_is_refused_where_the_old_replicas_room_is_not_enough(host):
    def surging(replicas):
        actor = {"resources": {"slot": 1}}
        return [{"name": "Model", "ray_actor_options": actor, "num_replicas": replicas, "max_surge_percent": 50}]

    apply(host, "full", deployments=surging(2))
    refused = app(host.address, "restart", "full", "--yes", status=1)
    assert codes(refused) == ["busy"] and "max_surge_percent" in refused["findings"][0]["details"][0]
    # With one replica fewer there is room for a surge, and a replica serves throughout.
    apply(host, "full", deployments=surging(1))
    assert plan_of(app(host.address, "restart", "full", "--yes")) == ("yes", 1)

    apply(host, "full", deployments=[{"name": "Model", "placement_group_bundles": [{"CPU": 1, "slot": 1}]}])
    with host.connected():
        ray.util.placement_group([{"slot": 2}], name="trainer")
        host.expect("warning idle-reservation")
        refused = app(host.address, "restart", "full", "--yes", status=1)
        assert "trainer" in refused["findings"][0]["details"][0]
    app(host.address, "stop", "full", "--yes")


def test_a_crashing_replica_is_not_in_the_way_of_its_rollback(host):
    options = [{"name": "Model", "ray_actor_options": {"resources": {"slot": 2}}}]
    apply(host, "crashing", deployments=options, runtime_env={"env_vars": {"MODEL": "known"}})
    app(host.address, "set", "crashing", "--env", "MODEL=missing", "--yes", "--no-wait")

    def has_failed():
        assert codes(app(host.address, "rollback", "crashing")) == []
        return serving.status(host, "crashing") == "DEPLOY_FAILED"

    wait_for(has_failed)
    shown = rayfit("app", "show", "crashing", "--address", host.address).stdout
    assert "no such model: missing" in " ".join(shown.split())
    app(host.address, "stop", "crashing", "--yes")


@pytest.mark.any_ray
def test_the_gcs_keeps_no_retired_key_and_serves_own_options_are_not_passed_over(host):
    apply(host, "keyed", "--no-wait", runtime_env={"env_vars": {"KEY": "revoked"}})
    for key in ("previous", "current"):
        app(host.address, "set", "keyed", "--env", f"KEY={key}", "--yes", "--no-wait")
    history = json.dumps(app(host.address, "history", "keyed", "--show-env"))
    assert "previous" in history and "revoked" not in history

    same = {**serving.config(), "target_capacity": 99, "applications": [stored(host, "keyed")]}
    assert app(host.address, "apply", "-", stdin=json.dumps(same))["outcome"] == "unchanged"
    other = json.dumps({**same, "target_capacity": 50})
    assert "target_capacity" in app(host.address, "apply", "-", "--yes", stdin=other, status=1)["summary"]

    app(host.address, "stop", "keyed", "--yes")
    app(host.address, "forget", "keyed", "--yes")
    assert "no application keyed" in app(host.address, "history", "keyed", status=2)


def test_story_1_from_check_to_set(host):
    config, model = STORY / "serve.yaml", STORY / "llama-2-7b.yaml"
    assert "error[wrong-accelerator]" in rayfit("check", config, "--address", host.address).stdout
    app(host.address, "apply", config, "--yes", "--no-wait", "--force")
    wait_for(lambda: 'application "llm"' in " ".join(host.text().split()), host.text)
    assert "--model-file" in app(host.address, "set", "llm", "--accelerator-type", "T4", status=2)
    fixes = [fix for finding in app(host.address, "show", "llm", status=1)["findings"] for fix in finding["fixes"]]
    # The node has two names for its T4, and the one fix is spelt as the model's file is.
    (switch,) = (fix["command"] for fix in fixes if "--accelerator-type" in fix.get("command", ""))
    assert "--accelerator-type t4" in switch
    host.until(lambda report: switch in [fix.get("command") for it in report.findings for fix in it["fixes"]])
    planned = subprocess.run(switch, shell=True, cwd=STORY, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert planned.returncode == 0 and "accelerator_type_t4" in planned.stdout, planned.stdout + planned.stderr
    wrong = app(host.address, "set", "llm", "--accelerator-type", "H100", "--model-file", model, "--yes", status=1)
    assert codes(wrong) == ["wrong-accelerator"]
    changes = (line for line in manual.lines() if manual.IN_SERVE.search(line))
    answered = (line if line.split()[2] in ("list", "history") else f"{line} --yes" for line in changes)
    manual.follow(answered, {}, STORY, RAY_ADDRESS=host.address)
    assert serving.ask("llm").text.count("accelerator_type_t4") == 2


def test_a_failure_gives_its_cause_and_the_way_back(host):
    failed = apply(host, "broken", import_path="nowhere:app", status=1)
    assert "nowhere" in failed["summary"] and failed["changes"][0]["undo"].startswith("rayfit app stop broken")
    for address in (host.address, host.dashboard):
        report = host.why(address)
        (broken,) = (each for each in report.findings if '"broken" failed to deploy' in each["summary"])
        assert (report.status, broken["code"], broken["severity"]) == (1, "application-failed", "error")
        assert "nowhere" in broken["summary"] and "Nothing is waiting" not in report.json["summary"]
    large = [{"name": "Model", "ray_actor_options": {"num_cpus": 99}}]
    forced = apply(host, "broken", "--force", "--timeout", "1s", deployments=large, status=1)
    assert forced["outcome"] == "failed" and "rollback broken 1" in forced["changes"][0]["undo"]
    assert "Serve refused" in apply(
        host, "bad", "--force", import_path="no_module", runtime_env={"env_vars": {"A": SECRET}}, status=1
    )
    assert "must be a string" in apply(host, "bad", runtime_env={"env_vars": {"PORT": 8080}}, status=2)
    assert "redacted" in apply(host, "bad", runtime_env={"env_vars": {"A": "***"}}, status=1)
    app(host.address, "stop", "broken", "--yes", "--no-wait")


def test_writers_at_once_lose_nothing_of_each_other(host):
    apply(host, "shared", "--no-wait")
    names = ["A", "B", "C"]
    with ThreadPoolExecutor() as pool:
        flags = "--yes", "--no-wait"
        writes = [pool.submit(app, host.address, "set", "shared", "--env", f"{name}=1", *flags) for name in names]
        writes += [pool.submit(apply, host, name, "--no-wait") for name in ("one", "two")]
        for write in writes:
            write.result()
    assert sorted(stored(host, "shared")["runtime_env"]["env_vars"]) == names
    for name in ("one", "two", "shared"):
        assert stored(host, name)
        app(host.address, "stop", name, *flags)


@contextlib.contextmanager
def stalling_proxy(cluster):
    """Passes reads on to the dashboard, and holds every write. Yields its address, and the event of a write."""
    writing, done = threading.Event(), threading.Event()

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            reply = requests.get(cluster.dashboard + self.path, headers=dict(self.headers), timeout=60)
            self.send_response(reply.status_code)
            self.end_headers()
            self.wfile.write(reply.content)

        def do_PUT(self):
            writing.set()
            done.wait()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", writing
        finally:
            done.set()
            server.shutdown()


def test_a_kill_between_save_and_write_loses_nothing_and_blocks_nobody(host, tmp_path):
    apply(host, "cut", "--no-wait", args={"size": 3})
    original = stored(host, "cut")
    with host.connected(), stalling_proxy(host) as (proxy, writing):
        _internal_kv_put("dashboard", proxy, namespace="dashboard")
        stop = subprocess.Popen([os.environ["RAYFIT"], "app", "stop", "cut", "--yes", "--address", host.address])
        assert writing.wait(60)
        stop.kill()
        stop.wait()
        _internal_kv_put("dashboard", host.dashboard.removeprefix("http://"), namespace="dashboard")
    assert stored(host, "cut") == original
    app(host.address, "stop", "cut", "--yes", "--no-wait")
    app(host.address, "start", "cut", "--yes", "--no-wait")
    assert stored(host, "cut") == original

    # Through the dashboard the config goes to a file, and without one nothing is stopped.
    (tmp_path / "file").touch()
    state, go = {"XDG_STATE_HOME": str(tmp_path)}, ("--yes", "--no-wait", "--local-history")
    assert "--local-history" in app(host.dashboard, "stop", "cut", "--yes", status=1, env=state)["summary"]
    app(host.dashboard, "stop", "cut", *go, status=1, env={"XDG_STATE_HOME": str(tmp_path / "file")})
    assert stored(host, "cut") == original
    assert str(tmp_path) in app(host.dashboard, "stop", "cut", *go, env=state)["warnings"][-1]
    app(host.dashboard, "start", "cut", *go, env=state)
    assert stored(host, "cut") == original
    app(host.address, "stop", "cut", "--yes", "--no-wait")


@pytest.mark.kubernetes
def test_a_rayservice_is_patched_and_serve_accepts_the_text(host, tmp_path):
    from apiserver import Kubernetes

    service = yaml.safe_load((STORY.parent / "story1.yaml").read_text())
    second = "  # Keep this.\n  - name: kept  # and this\n    route_prefix: /kept\n    import_path: 'serving:build'\n"
    original = service["spec"]["serveConfigV2"].replace("rayllm.backend", "rayllm_standin") + second
    service["spec"]["serveConfigV2"] = original.replace("route_prefix: /\n", "route_prefix: /chat\n").replace(
        ": llm", ": chat"
    )
    original = service["spec"]["serveConfigV2"]

    with Kubernetes(tmp_path).running() as kubernetes:
        kubernetes.define("RayService")
        kubernetes.kubectl("create", "namespace", "prod")
        wait_for(lambda: kubernetes.kubectl("create", "-n", "prod", "-f", "-", stdin=service, check=False))

        def patch(*arguments, status=0):
            result = rayfit(
                "app", *arguments, "--service", "chat", "-n", "prod", env={"KUBECONFIG": str(kubernetes.config)}
            )
            assert result.returncode == status, result.stdout + result.stderr
            assert SECRET not in result.stdout + result.stderr
            return " ".join((result.stdout + result.stderr).split())

        def text():
            return kubernetes.kubectl("get", "rayservice/chat", "-n", "prod", "-o", "jsonpath={.spec.serveConfigV2}")

        go = "--yes", "--no-wait"
        assert "wrong-accelerator" in patch("list", status=1)
        patch("set", "chat", "--accelerator-type", "H100", *go, status=1)
        assert "--address" in patch("set", "kept", "--deployment", "Model", "--num-gpus", "1", *go, status=2)
        patch("set", "chat", "--accelerator-type", "T4", *go)
        fixed = original.replace("_a10", "_t4")
        assert text() == fixed

        kubernetes.kubectl("create", "role", "edit", "-n", "prod", "--verb=get,patch", "--resource=rayservices")
        kubernetes.kubectl("create", "rolebinding", "edit", "-n", "prod", "--role=edit", "--user=nobody")
        assert "secrets" in patch("stop", "kept", "--context", "nobody", *go, status=1)
        assert text() == fixed
        patch("stop", "kept", *go)
        assert "name: kept" not in text()
        patch("start", "kept", *go)
        assert "- name: kept  # and this\n" in text() and yaml.safe_load(text()) == yaml.safe_load(fixed)

        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda name: patch("set", "kept", "--env", f"{name}={SECRET}", *go), ["KEY", "B", "C"]))
        patched = yaml.safe_load(text())["applications"]
        assert sorted(patched[1]["runtime_env"]["env_vars"]) == ["B", "C", "KEY"]

        patch("stop", "kept", *go)
        assert "last application" in patch("stop", "chat", *go)
        assert yaml.safe_load(text()) == {"applications": []}
        patch("rollback", "chat", "1", "--force", *go)
        assert yaml.safe_load(text())["applications"] == yaml.safe_load(original)["applications"][:1]

    # As the operator would, but beside the neighbour.
    options, neighbour = globals_and_neighbour(host)
    serving.deploy(host, {**serving.config(), "target_capacity": options[-1], "applications": [neighbour, *patched]})
    wait_for(lambda: {serving.status(host, name) for name in ("chat", "kept")} == {"RUNNING"}, host.text)
    assert "accelerator_type_t4" in serving.ask("chat").text and serving.ask("kept").json()["KEY"] == SECRET


@pytest.mark.any_ray
def test_an_application_from_serve_run_is_never_lost(host):
    with host.connected():
        serve.run(serving.Model.bind(), name="coded", route_prefix="/coded")
        assert "serve.run" in app(host.address, "stop", "coded", "--yes", status=1)
        outcome = apply(host, "beside", "--no-wait", status=1 if IS_OLD_RAY else 0)
        assert not IS_OLD_RAY or "would delete it" in outcome
        assert serving.ask("coded").ok
        serve.delete("coded")
