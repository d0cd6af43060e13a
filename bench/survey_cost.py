"""`why --all-namespaces` on 200 clusters beside `kubectl get`. Run by scripts/bench."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/live"))

import kuberay
from apiserver import Kubernetes
from rig import wait_for

CLUSTERS, NAMESPACES, WORKERS, RUNS, TARGET = 200, 20, 4, 7, 3


def seconds(command: list[str], env: dict[str, str]) -> tuple[float, str]:
    started = time.perf_counter()
    printed = subprocess.run(command, env=env, capture_output=True, text=True).stdout
    return time.perf_counter() - started, printed


def fill(kubernetes: Kubernetes) -> None:
    """Has the operator make the clusters' pods. No node runs them, so every cluster is stuck and none is asked."""
    operator = kuberay.Operator(kubernetes)
    kubernetes.start_own(f"kube-scheduler --kubeconfig={kubernetes.config} --leader-elect=false --secure-port=0")
    for index in range(CLUSTERS):
        namespace = f"team-{index % NAMESPACES}"
        kubernetes.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        manifest = kuberay.manifest({"cpu": (WORKERS, WORKERS, {"CPU": 1})}, 60) | {"metadata": {"name": f"c{index}"}}
        kubernetes.call("POST", f"/apis/ray.io/v1/namespaces/{namespace}/rayclusters", manifest)
    reasons = "get", "pods", "-A", "-o", "jsonpath={.items[*].status.conditions[0].reason}"
    wait_for(lambda: kubernetes.kubectl(*reasons).count("Unschedulable") == CLUSTERS * (WORKERS + 1))
    operator.stop()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Kubernetes(Path(folder)).running() as kubernetes:
        fill(kubernetes)
        env = {"KUBECONFIG": str(kubernetes.config), "HOME": folder}
        why = [os.environ["RAYFIT"], "why", "--all-namespaces"]
        kubectl = [str(kubernetes.programs / "kubectl"), "get", "pods,rayclusters", "-A"]
        states = [resource["state"] for resource in json.loads(seconds([*why, "--json"], env)[1])["resources"]]
        assert states == ["stuck"] * CLUSTERS and seconds(kubectl, env)[1].count("Pending") == CLUSTERS * (WORKERS + 1)
        pairs = [(seconds(why, env)[0], seconds(kubectl, env)[0]) for _ in range(RUNS)]
    ours, theirs = (statistics.median(times) for times in zip(*pairs))
    print(f"{CLUSTERS} clusters: why {ours:.3f} s, kubectl {theirs:.3f} s, ratio {ours / theirs:.2f}, target {TARGET}")
    sys.exit(ours > TARGET * theirs)


if __name__ == "__main__":
    main()
