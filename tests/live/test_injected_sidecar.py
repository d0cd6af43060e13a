"""`autoscale` as the sidecar that the real operator injects, under the Role that it makes."""

import json
import re

import pytest
from pods import RAYFIT_IMAGE, TPU_SELECTOR, cluster_spec, group, resource, workers

pytestmark = [pytest.mark.kubernetes, pytest.mark.kuberay]

NAMED = "--cluster", "default/scaled"
WIDGET = """
import ray
print("got", ray.get(ray.remote(lambda: "it").options(num_cpus=0, resources={"widget": 1}).remote()))
"""
SLICE = """
import ray
from ray.util.placement_group import placement_group
selector = {"ray.io/tpu-worker-id": "0", "ray.io/tpu-pod-type": "v6e-8"}
assert placement_group([{"TPU-v6e-8-head": 1}], bundle_label_selector=[selector]).wait(200)
assert placement_group([{"TPU": 4}] * 2, strategy="STRICT_SPREAD").wait(200)
print("has a slice")
"""
# GKE's webhook tells each host its place in the slice, and Ray derives the same from that.
AS_GKE = """
host=$HOST; labels='{"ray.io/tpu-worker-id": "'$host'", "ray.io/tpu-pod-type": "v6e-8"}';
export RAY_OVERRIDE_LABELS=$labels; [ $host != 0 ] || export RAY_OVERRIDE_RESOURCES='{"TPU-v6e-8-head": 1}'
"""


def manifest():
    widget = {"params": {"resources": """'{"widget": 1}'"""}}
    crashes = workers("crashes", {"cpu": 1}, most=2, container={"command": ["exit 3"]}, **widget)
    host = {"name": "HOST", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['ray.io/replica-host-index']"}}}
    script = AS_GKE.replace("\n", " ")
    tpu = workers("tpu", {"cpu": 1, "google.com/tpu": 4}, most=2, nodeSelector=TPU_SELECTOR) | {"numOfHosts": 2}
    tpu["template"]["spec"]["containers"][0]["env"].append(host)
    tpu["template"]["spec"]["containers"][0]["command"] = [script]
    options = {"image": RAYFIT_IMAGE, "version": "v2", "idleTimeoutSeconds": 5}
    spec = cluster_spec(
        crashes,
        workers("sound", {"cpu": 1}, most=2, **widget),
        tpu,
        head=group({"cpu": 1}, lean=False, params={"num-cpus": "0"}),
        enableInTreeAutoscaling=True,
        autoscalerOptions=options,
    )
    prices = json.dumps({"crashes": 0.1, "sound": 0.5, "tpu": 9})
    return resource("RayCluster", "scaled", spec, annotations={"rayfit/prices": prices})


def test_growth_a_crashing_type_drains_a_slice_and_a_new_head(kube):
    def head():
        return kube.ready("ray.io/cluster=scaled,ray.io/node-type=head")[0]

    def log():
        return kube.kubectl("logs", head()["metadata"]["name"], "-c", "autoscaler")

    def submit(code):
        return kube.laptop.run("rayfit", "run", *NAMED, "--", "ray", "job", "submit", "--", "python", "-c", code).said

    def metrics():
        text = kube.get_url(f"http://{head()['status']['podIP']}:44217/metrics")
        found = re.findall(r'autoscaler_(\w+)\{\w+="(.*?)",SessionName="session_.*?"\} (\S+)', text)
        return {(name, label): float(value) for name, label, value in found}

    def has_no_workers():
        return not kube.pods("ray.io/node-type=worker")

    kube.apply(manifest())
    first = head()
    kube.until(lambda: "Scaling RayCluster default/scaled" in log())

    assert "got it" in submit(WIDGET)
    assert re.findall(r"Launching 1 x (\w+)", log()) == ["crashes", "sound"], log()
    assert metrics()["cluster_resources", "memory"] > 0
    assert metrics()["active_nodes", "headgroup"] == 1 and metrics()["pending_resources", "TPU"] == 0
    kube.until(lambda: has_no_workers() and "Drained and removed scaled-sound" in log())
    kube.until(lambda: metrics()["active_nodes", "sound"] == 0)

    assert "has a slice" in submit(SLICE)
    assert re.findall(r"Launching (\d) x tpu", log()) == ["2"], log()
    kube.until(has_no_workers)

    kube.kubectl("delete", "pod", first["metadata"]["name"])
    assert head()["metadata"]["uid"] != first["metadata"]["uid"]
    edit = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/maxReplicas", "value": 0}]
    kube.kubectl("patch", "raycluster/scaled", "--type=json", "-p", json.dumps(edit))
    assert "got it" in submit(WIDGET)
    assert all(status["restartCount"] == 0 for status in head()["status"]["containerStatuses"])
    assert "forbidden" not in log()
