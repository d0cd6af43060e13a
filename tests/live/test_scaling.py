"""`up` and `autoscale` pass the same scenarios."""

import contextlib
import json
import os
import signal
import subprocess
import threading
from collections import Counter

import psutil
import pytest
import ray
from commands import Running, driver
from ray.autoscaler.sdk import request_resources
from ray.util.placement_group import remove_placement_group
from rig import IS_OLD_RAY, RAY, Cluster, Report, free_port, rayfit, wait_for
from work import actor, nap, placed, running

TYPES = {
    "dear": (0, 2, {"CPU": 1, "GPU": 1}),
    "cheap": (0, 2, {"CPU": 1, "GPU": 1}),
    "four": (1, 2, {"CPU": 4}),
    "three": (1, 2, {"CPU": 3}),
    "two": (0, 2, {"CPU": 2}),
    "broken": (0, 2, {"CPU": 0, "widget": 1}),
    "sound": (0, 2, {"CPU": 0, "widget": 1}),
}
PRICES = {"dear": 3, "cheap": 1, "four": 0.4, "three": 0.3, "two": 0.2, "broken": 0.1, "sound": 0.5}


def alive():
    nodes = [node for node in ray.nodes() if node["Alive"] and "node:__internal_head__" not in node["Resources"]]
    return len(nodes)


def events(scaler, kind):
    return [event for event in map(json.loads, scaler.out.splitlines()) if event["event"] == kind]


def launched(scaler):
    return Counter(event["node_type"] for event in events(scaler, "launch") for _ in range(event["count"]))


def scenarios(scaler):
    """Returns an actor that holds the one GPU."""
    wait_for(lambda: alive() == 2, lambda: scaler.out)
    group = placed([{"CPU": 3}, {"CPU": 2}, {"CPU": 2}])
    assert launched(scaler) == {"two": 1}, scaler.out

    busy, widget = running(num_gpus=1), nap.options(num_cpus=0, resources={"widget": 1}).remote(0)
    ray.get(widget, timeout=90)
    assert launched(scaler) == {"two": 1, "cheap": 1, "broken": 1, "sound": 1}, scaler.out
    assert [event["node_type"] for event in events(scaler, "failure")] == ["broken"]

    remove_placement_group(group)
    wait_for(lambda: len(events(scaler, "drain")) == 2 and alive() == 3, lambda: scaler.out)
    assert {event["node_type"] for event in events(scaler, "drain")} == {"two", "sound"}
    assert ray.get(busy.ping.remote()) == "pong"
    return busy


@pytest.mark.any_ray
def test_up(tmp_path):
    kinds = {name: {"min_workers": a, "max_workers": b, "resources": has} for name, (a, b, has) in TYPES.items()}
    config = {"cluster_name": "test", "provider": {"type": "aws"}, "max_workers": 9, "idle_timeout_minutes": 0.05}
    config |= {"head_node_type": "head", "available_node_types": {"head": {"resources": {"CPU": 0}}, **kinds}}
    (tmp_path / "cluster.yaml").write_text(json.dumps(config))
    (tmp_path / "prices.json").write_text(json.dumps(PRICES))
    (tmp_path / "ray").write_text(
        f'#!/bin/sh\n[ "$RAY_NODE_TYPE_NAME" = broken ] && echo sold out && exit 1\nexec {RAY} "$@"\n'
    )
    (tmp_path / "ray").chmod(0o755)
    port = free_port()
    address = f"127.0.0.1:{port}"
    command = ["up", tmp_path / "cluster.yaml", "--prices", tmp_path / "prices.json", "--port", port, "--no-dashboard"]
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    if IS_OLD_RAY:
        # It ignores the token that is set.
        refused = rayfit(*command)
        assert refused.returncode == 2 and "set RAY_AUTH_MODE=disabled" in refused.stderr, refused.stderr
        env["RAY_AUTH_MODE"] = "disabled"
    with Running("rayfit", *command, "--json", env=env) as up:
        up.until("Ray is ready")
        second = rayfit(*command, env=env)
        assert second.returncode == 2 and "cannot use port" in second.stderr, second.stderr
        with ray.init(address=address, _node_ip_address="127.0.0.1", log_to_driver=False):
            _busy = scenarios(up)
            assert "sold out" in events(up, "failure")[0]["summary"]
            assert "1 cheap" in subprocess.check_output([RAY, "status", "--address", address], text=True)

            with Running(*driver("ray.get(nap.options(num_gpus=2).remote())"), env={"RAY_ADDRESS": address}) as job:
                job.until("rayfit: error[exceeds-node]")
                assert "exceeds-node" in Report("--address", address).codes

            if not IS_OLD_RAY:
                request_resources(bundles=[{"GPU": 1}] * 2)
                wait_for(lambda: launched(up)["cheap"] == 2, lambda: up.out)
        family = psutil.Process(up.process.pid).children(recursive=True)
        up.process.send_signal(signal.SIGKILL if IS_OLD_RAY else signal.SIGTERM)
        assert up.status() == (-signal.SIGKILL if IS_OLD_RAY else 0)
        wait_for(lambda: not any(process.is_running() for process in family), lambda: family)


def test_up_leaves_ray_to_place_what_fits_and_obeys_the_configs_limits(tmp_path):
    from ray.train import ScalingConfig
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    worker = {"max_workers": 2, "resources": {"CPU": 1, "widget": 1}}
    kinds = {"head": {"resources": {"CPU": 2, "GPU": 1}}, "cheap": worker, "preferred": worker | {"priority": 1}}
    config = {"cluster_name": "test", "provider": {"type": "aws"}, "upscaling_speed": 1.0}
    config |= {"head_node_type": "head", "available_node_types": kinds}
    (tmp_path / "cluster.yaml").write_text(json.dumps(config))
    port = free_port()
    address = f"127.0.0.1:{port}"
    command = ["up", tmp_path / "cluster.yaml", "--port", port, "--no-dashboard", "--json"]
    command += ["--price", "cheap=1", "--price", "preferred=2"]
    # With this variable, Ray fails the tasks that an autoscaler calls infeasible.
    with Running("rayfit", *command, env={"RAY_enable_infeasible_task_early_exit": "true"}) as up:
        up.until("Ray is ready")
        assert (
            "needs a token"
            in rayfit("why", "--address", address, env={"RAY_AUTH_TOKEN": None, "HOME": str(tmp_path)}).stderr
        )
        with ray.init(address=address, _node_ip_address="127.0.0.1", log_to_driver=False):

            def train():
                (tmp_path / "gpus").write_text(str(len(ray.get_gpu_ids())))

            scaling = ScalingConfig(num_workers=1, use_gpu=True)
            run = ray.train.RunConfig(storage_path=str(tmp_path))
            DataParallelTrainer(train, scaling_config=scaling, run_config=run).fit()
            assert (tmp_path / "gpus").read_text() == "1"
            assert not launched(up)

            # rayfit's other commands still see the types that have no node.
            checked = json.loads(rayfit("check", "--json", "--address", address, "--bundles", "{widget:1}").stdout)
            assert {"cheap", "preferred"} <= {kind["name"] for kind in checked["node_types"]}

            task, holder = nap.options(resources={"widget": 1}).remote(0), actor(resources={"widget": 1})
            second_holder = actor(resources={"widget": 1})
            ray.get([holder.ping.remote(), second_holder.ping.remote()], timeout=90)
            ray.kill(holder)
            ray.get(task, timeout=90)
            assert [(event["node_type"], event["count"]) for event in events(up, "launch")] == [("preferred", 1)] * 2
        up.process.terminate()
        assert up.status() == 0


@pytest.mark.kubernetes
@pytest.mark.kuberay
def test_autoscale_on_kubernetes(tmp_path):
    import kuberay
    from apiserver import Kubernetes

    env = {"RAY_enable_autoscaler_v2": "1"}
    head = {"CPU": 0, "env": {"RAY_CLOUD_INSTANCE_ID": "head", "RAY_NODE_TYPE_NAME": "headgroup"}}
    with (
        Kubernetes(tmp_path).running() as kubernetes,
        Cluster(head, env=env, head_arguments=lambda _: ["--no-monitor"]) as cluster,
        cluster.connected(),
    ):
        operator = kuberay.Operator(kubernetes)
        kubernetes.call("POST", kuberay.RESOURCE.rsplit("/", 1)[0], kuberay.manifest(TYPES, 3, PRICES))
        kuberay.grant(kubernetes, kuberay.SIDECAR_RULES)
        env = {"KUBECONFIG": str(kubernetes.config), "RAY_CLUSTER_NAME": kuberay.NAME}
        command = ["autoscale", "--context", "nobody", "--address", cluster.address, "--json"]

        def start(*more):
            return Running("rayfit", *command, *more, env=env)

        with kuberay.Workers(operator, cluster, TYPES).running() as workers, contextlib.ExitStack() as pause:
            with start() as first:
                busy = scenarios(first)
                refused = rayfit(*command, env=env)
                assert refused.returncode == 1 and "another rayfit" in refused.stderr

                # Killed in mid-launch: the replica is asked for, and has no pod.
                pause.enter_context(workers.paused())
                task = actor(num_gpus=1)
                wait_for(lambda: operator.groups()["cheap"]["replicas"] == 2, lambda: first.out)
                first.process.kill()

            with start() as second:
                second.until("Scaling RayCluster")
                kubernetes.api.kill()
                second.until("Nothing is scaled meanwhile; trying again")
                kubernetes.start_api()
                second.until("answers again")
                pause.close()
                assert ray.get(task.ping.remote(), timeout=90) == "pong"
                force_conflict(kubernetes, second)
                assert not launched(second)

                # Killed in mid-drain: Ray has accepted, and the patch has not been made.
                kuberay.grant(kubernetes, [rule | {"verbs": ["get", "list"]} for rule in kuberay.SIDECAR_RULES])
                ray.kill(task)
                wait_for(lambda: alive() == 3, lambda: second.out + second.err)
                second.until("scaling the RayCluster was refused")
                second.process.kill()
            assert len(operator.pods("cheap")) == 2

            with start("--dry-run") as dry:
                dry.until("Would remove demo-cheap-")
            kuberay.grant(kubernetes, kuberay.SIDECAR_RULES)
            with start() as third:
                wait_for(lambda: len(operator.pods("cheap")) == 1, lambda: third.out)
                third.process.terminate()
                assert third.status() == 0
            cluster.expect("note autoscaler-stuck")
            assert operator.groups()["cheap"]["replicas"] == 1
            assert Counter(workers.created) == {"four": 1, "three": 1, "two": 1, "cheap": 2, "broken": 1, "sound": 1}
            assert ray.get(busy.ping.remote()) == "pong"
        operator.stop()
        pods_that_never_join(kubernetes, cluster)


def force_conflict(kubernetes, scaler):
    """A stale name makes each round write, and another writer keeps getting in first."""
    import kuberay

    is_done = threading.Event()

    def interfere():
        for count in range(10**6):
            groups = kubernetes.call("GET", kuberay.RESOURCE)["spec"]["workerGroupSpecs"]
            groups[0]["scaleStrategy"] = {"workersToDelete": [f"gone-{count}"]}
            kubernetes.call("PATCH", kuberay.RESOURCE, {"spec": {"workerGroupSpecs": groups}})
            if is_done.is_set():
                return

    writers = [threading.Thread(target=interfere) for _ in range(2)]
    for writer in writers:
        writer.start()
    try:
        scaler.until("changed meanwhile")
    finally:
        is_done.set()
        for writer in writers:
            writer.join()


def pods_that_never_join(kubernetes, cluster):
    import kuberay

    reason = "0/3 nodes are available: 3 Insufficient nvidia.com/gpu."
    unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": reason}
    kuberay.add_pod(kubernetes, "dear-1", "dear", {"phase": "Pending", "conditions": [unscheduled]})
    kuberay.add_pod(kubernetes, "broken-1", "broken", kuberay.NO_IMAGE)
    _waiting = actor(num_gpus=1), actor(resources={"widget": 2})
    env = {"KUBECONFIG": str(kubernetes.config)}

    def why(*arguments):
        return Report("--cluster", "default/demo", *arguments, env=env)

    report = wait_for(lambda: (it := why("--address", cluster.address))["pod-unschedulable"]["count"] and it)
    assert reason in report["pod-unschedulable"]["summary"]
    assert "image" in report["pod-not-joined"]["summary"]
    assert not report.gaps

    outside = why("--context", "nobody")
    assert {"pod-unschedulable", "pod-not-joined"} == outside.codes
    assert outside.gaps["kubernetes"]["what"] == "events"
    assert outside.gaps["gcs"]["reason"] == "no head pod is running"

    pasted = Report("-", stdin=kubernetes.kubectl("describe", "pods"))
    assert pasted.codes == outside.codes

    waiting = {"phase": "Pending", "initContainerStatuses": [{"name": "wait-gcs-ready", "state": {"running": {}}}]}
    init = [{"name": "wait-gcs-ready", "image": "ray"}]
    with kuberay.kubelet(kubernetes, "RpcError: DNS resolution failed for demo-head-svc.default.svc.cluster.local"):
        kuberay.add_pod(kubernetes, "two-1", "two", waiting, nodeName="only", initContainers=init)
        assert any("DNS name" in finding["summary"] for finding in why("--address", cluster.address).findings)

    service = {"apiVersion": "ray.io/v1", "kind": "RayService", "metadata": {"name": "llms"}}
    kubernetes.kubectl("create", "-f-", stdin=service)
    assert "no cluster yet" in rayfit("status", "--service", "llms", env=env).stderr
    status = {"status": {"pendingServiceStatus": {"rayClusterName": kuberay.NAME}}}
    kubernetes.call("PATCH", "/apis/ray.io/v1/namespaces/default/rayservices/llms/status", status)
    assert "pod-unschedulable" in rayfit("status", "--service", "llms", "--address", cluster.address, env=env).stdout
