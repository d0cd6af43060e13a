"""`check` against what the real operator makes of a manifest. No pod is run. MANIFESTS sets the random ones' number."""

import collections
import json
import os
import random
import re
import subprocess

import manifests
import pytest
import yaml
from apiserver import Kubernetes, tool
from kuberay import Operator
from rig import rayfit, wait_for

pytestmark = [pytest.mark.kubernetes, pytest.mark.kuberay]

KINDS = {"RayCluster": None, "RayService": "rayClusterConfig", "RayJob": "rayClusterSpec"}
FLAGS = {"--num-cpus": "CPU", "--num-gpus": "GPU", "--memory": "memory"}
REFUSALS = re.compile("Invalid|FailedToCreate(HeadPod|WorkerPod|RayCluster)")
# These say nothing against a manifest, since they depend on how the operator is set up.
SET_UP = re.compile("feature gate")


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("operator")).running() as kubernetes:
        Operator(kubernetes)
        yield kubernetes


class Case:
    """One manifest, in a namespace of its own."""

    def __init__(self, kubernetes, namespace, manifest, origin):
        self.namespace, self.origin, self.pods = namespace, origin, []
        manifest["metadata"].pop("namespace", None)
        report = json.loads(rayfit("check", "-", "--json", stdin=json.dumps(manifest)).stdout)
        self.types = {it["name"]: it for it in report["node_types"]}
        self.faults = [it for it in report["findings"] if it["code"] == "invalid-config"]
        self.spec = manifest["spec"].get(KINDS[manifest["kind"]], manifest["spec"])
        kubernetes.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        path = f"/apis/{manifest['apiVersion']}/namespaces/{namespace}/{manifest['kind'].lower()}s"
        reply = kubernetes.request("POST", f"{path}?fieldValidation=Strict", manifest)
        self.refusal = None if reply.ok else reply.json()["message"]

    def wanted_pods(self):
        def count(group):
            wanted = min(max(group.get("replicas", 0), group.get("minReplicas", 0)), group.get("maxReplicas", 1000))
            return wanted * group.get("numOfHosts", 1)

        return 1 + sum(map(count, self.spec.get("workerGroupSpecs", [])))

    def is_settled(self):
        return self.refusal or len(self.pods) >= self.wanted_pods()

    def disagreements(self):
        said = [fault["summary"] for fault in self.faults]
        if self.refusal:
            return [] if said or SET_UP.search(self.refusal) else [f"check misses: {self.refusal}"]
        nodes = {pod["metadata"]["labels"]["ray.io/group"]: started(pod) for pod in self.pods}
        is_sound = "refused" not in nodes.values()
        if is_sound == any(fault["severity"] == "error" for fault in self.faults):
            return [f"check says {said}, and `ray start` gets {nodes}"]
        counts = collections.Counter(pod["metadata"]["labels"]["ray.io/group"] for pod in self.pods)
        return [
            f"{counts[group]} of {node}, and check reads {self.types[group]}"
            for group, node in nodes.items()
            if is_sound and node and not agrees(node, counts[group], self.types[group])
        ]


def started(pod):
    """Returns the resources and labels on the operator's `ray start` line, after the shell has split it."""
    container = pod["spec"]["containers"][0]
    line = next(it["value"] for it in container["env"] if it["name"] == "KUBERAY_GEN_RAY_START_CMD")
    is_used = any(line.strip() in word or "KUBERAY_GEN_RAY_START_CMD" in word for word in container.get("args", []))
    if not is_used or "$" in line:
        return None
    split = subprocess.run(["bash", "-c", f'ray() {{ printf "%s\\0" "$@"; }}; {line}'], capture_output=True, text=True)
    flags = dict(word.split("=", 1) for word in split.stdout.split("\0") if "=" in word)
    try:
        resources = {name: int(flags[flag]) for flag, name in FLAGS.items() if flag in flags}
        resources |= json.loads(flags.get("--resources", "{}"))
    except ValueError:
        return "refused"
    return resources, dict(pair.split("=") for pair in flags.get("--labels", "").split(",") if pair)


def agrees(node, count, node_type):
    resources, labels = node
    labels_read = {key: value for key, value in node_type["labels"].items() if key != "ray.io/node-group"}
    # The operator does not add these to resources that are quoted in KubeRay's own way, and Ray then finds the devices.
    detected = {"TPU", "neuron_cores"} - resources.keys() if resources.keys() - FLAGS.values() else set()
    return (
        {name: amount for name, amount in resources.items() if amount}
        == {name: amount for name, amount in node_type["resources"].items() if amount and name not in detected}
        and not resources.keys() & set(node_type["unknown"])
        and labels == labels_read
        and node_type["min"] <= count <= node_type["max"]
    )


def compare(kubernetes, cases):
    by_namespace = {case.namespace: case for case in cases}

    def are_settled():
        pods = kubernetes.call("GET", "/api/v1/pods?labelSelector=ray.io/is-ray-node")["items"]
        for case in cases:
            case.pods = [pod for pod in pods if pod["metadata"]["namespace"] == case.namespace]
        for event in kubernetes.call("GET", "/api/v1/events?fieldSelector=type=Warning")["items"]:
            # The operator can try twice, since it reads from a cache.
            is_refusal = REFUSALS.match(event["reason"]) and "already exists" not in event["message"]
            if is_refusal and (case := by_namespace.get(event["metadata"]["namespace"])):
                case.refusal = event["message"]
        return all(case.is_settled() for case in cases)

    wait_for(are_settled, lambda: [(case.origin, len(case.pods)) for case in cases if not case.is_settled()])
    wrong = [f"{case.origin}: {each}" for case in cases for each in case.disagreements()]
    assert not wrong, "\n".join(wrong)
    refused = sum(bool(case.refusal) for case in cases)
    print(f"{len(cases)} manifests, {refused} refused, {sum(len(case.pods) for case in cases)} pods")
    return refused


def test_the_operators_own_samples(kubernetes):
    cases = []
    for path in sorted((tool("kuberay") / "config/samples").glob("*.yaml")):
        for manifest in yaml.safe_load_all(path.read_text()):
            spec = manifest["spec"] if manifest and manifest.get("kind") in KINDS else {"suspend": True}
            # The operator makes no pod for these by itself.
            needs_gateway = "clusterUpgradeOptions" in spec.get("upgradeStrategy", {})
            if not (needs_gateway or spec.get("suspend") or spec.get("clusterSelector") or spec.get("managedBy")):
                cases.append(Case(kubernetes, f"sample-{len(cases)}", manifest, path.name))
    assert compare(kubernetes, cases) < len(cases) / 4 and len(cases) > 50


def test_random_manifests(kubernetes):
    count = int(os.environ.get("MANIFESTS", 100))
    for first in range(0, count, 100):
        seeds = range(first, first + 100)
        made = {seed: manifests.random_manifest(random.Random(seed), "random") for seed in seeds}
        cases = [Case(kubernetes, f"seed-{seed}", manifest, (seed, edits)) for seed, (manifest, edits) in made.items()]
        assert 20 < compare(kubernetes, cases) < 80
