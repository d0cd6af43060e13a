"""What the real Kueue holds back, and RayJobs that stall around their clusters."""

import kueue
import pytest
from pods import cluster_spec, group, resource
from rig import wait_for

pytestmark = [pytest.mark.kubernetes, pytest.mark.kuberay, pytest.mark.kueue, pytest.mark.slow]


def queued(kind, name, cpus, queue="small"):
    cluster = cluster_spec(head=group({"cpu": cpus}, container={"command": ["sh", "-c", "sleep 3600 # no ray start"]}))
    spec = {
        "RayCluster": cluster,
        "RayJob": {"entrypoint": "true", "shutdownAfterJobFinishes": True, "rayClusterSpec": cluster},
        "RayService": {"rayClusterConfig": cluster},
    }[kind]
    return resource(kind, name, spec, labels={"kueue.x-k8s.io/queue-name": queue})


def test_each_hold_is_named_and_ends_with_admission(kube):
    kueue.start(kube.kubernetes)
    kueue.add_queue(kube.kubernetes, "small", 4)
    kube.apply(queued("RayCluster", "first", 3))
    kube.ready("ray.io/cluster=first")
    kube.apply(
        queued("RayJob", "next", 2),
        queued("RayJob", "huge", 9),
        queued("RayCluster", "lost", 1, queue="typo"),
        queued("RayService", "llms", 9),
    )
    expected = {
        "next": ("warning", "too little of the quota is unused"),
        "huge": ("error", "more than a flavor's whole quota"),
        "lost": ("error", "its queue is missing"),
        "llms": ("error", "more than a flavor's whole quota"),
    }

    def holds():
        listed = kube.laptop.why("-A")["resources"]
        return {it["name"]: found for it in listed for found in it["findings"] if found["code"] == "not-admitted"}

    def is_as_expected():
        found = {name: (it["severity"], it["summary"]) for name, it in holds().items()}
        return found.keys() == expected.keys() and all(
            found[name][0] == severity and words in found[name][1] for name, (severity, words) in expected.items()
        )

    wait_for(is_as_expected, lambda: kube.laptop.run("rayfit", "why", "-A", status=None).stdout)
    assert "maximum capacity (4)" in kube.laptop.run("rayfit", "why", "--rayjob", "huge", status=1).said
    for finding in holds().values():
        kube.laptop.shell(finding["fixes"][0]["command"])

    kube.kubectl("delete", "raycluster", "first")
    kube.until(lambda: "next" not in holds())
