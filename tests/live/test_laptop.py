"""With only a kubeconfig, on clusters that the real operator has made."""

import re

import manual
import pytest
from agent import talk
from pods import cluster_spec, group, resource, workers
from rig import ROOT, wait_for

pytestmark = [pytest.mark.kubernetes, pytest.mark.kuberay]

LEAK = """
import ray
from ray.util.placement_group import placement_group
placement_group([{"CPU": 2}], name="leaked", lifetime="detached").wait(200)
"""
NEEDS_CPU = "import ray; print('got', ray.get(ray.remote(lambda: 'it').options(num_cpus=2).remote()))"


def allow(kube, name, *rules, namespace="default"):
    """Adds to what the context `nobody` may do. Each rule is its verbs and its resources."""
    for index, (verbs, resources) in enumerate(rules):
        own = f"{name}-{index}", "-n", namespace
        kube.kubectl("create", "role", *own, f"--verb={verbs}", f"--resource={resources}")
        kube.kubectl("create", "rolebinding", *own, f"--role={own[0]}", "--user=nobody")


def test_every_live_command_tunnels_and_finds_the_token(kube, tmp_path):
    laptop, named = kube.laptop, ("--cluster", "default/demo")
    kube.apply(resource("RayCluster", "demo", cluster_spec()))
    (head,) = kube.ready("ray.io/cluster=demo")

    def submit(job, code):
        return "rayfit", "run", *named, "--", "ray", "job", "submit", "--submission-id", job, "--", "python", "-c", code

    assert "succeeded" in laptop.run(*submit("leaker", LEAK)).said
    with laptop.start(*submit("waiter", NEEDS_CPU)) as waiter:
        finding = laptop.finding("idle-reservation", *named)
        waiter.until("idle-reservation")
        assert "waiter" in laptop.run("rayfit", "jobs", *named, status=1).said
        assert "leaked" in laptop.run("rayfit", "status", "--usage", *named, status=1).said
        assert "exceeds-node" in laptop.run("rayfit", "check", "--bundles", "{CPU:3}", *named, status=1).said
        laptop.run("rayfit", "snapshot", "-o", tmp_path / "saved.json", *named)
        assert "idle-reservation" in laptop.run("rayfit", "why", tmp_path / "saved.json", status=1).said
        listed = laptop.run("kubectl", "rayfit", "-n", "default", "why", status=1).said
        assert "RayCluster default/demo" in listed and "idle-reservation" in listed
        assert "waiter" in laptop.run("kubectl", "rayfit", "--context=admin", "jobs", *named, status=1).said

        with laptop.start("rayfit", "web", *named) as web:
            page = ["wget", "-qO-", "http://127.0.0.1:8270/jobs"]
            wait_for(lambda: "waiter" in laptop.run(*page, status=None).stdout, lambda: web.err)
            assert_tunnel_is_closed_to_others(laptop, web)

        # RAY_ADDRESS is left over from another cluster.
        fix = next(fix["command"] for fix in finding["fixes"] if "reclaim" in fix.get("command", ""))
        laptop.shell(f"RAY_ADDRESS=127.0.0.1:1 {fix}")
        waiter.until("got it")
        assert waiter.status() == 0

    names = {"prod/train": "default/demo", "-n prod": "-n default", "=train": "=demo", "REGISTRY/": ""}
    manual.follow(filter(manual.IN_KUBERNETES.search, manual.lines()), names, ROOT, laptop.enter)

    limited = *named, "--context", "nobody"
    allow(kube, "view", ("get,list", "rayclusters,pods,events"))
    (gap,) = kube.until(lambda: [gap for gap in laptop.why(*limited).get("gaps", []) if gap["code"] == "gcs"])
    assert "pods/portforward" in gap["reason"]
    assert (
        gap["command"] == f"kubectl port-forward --context nobody -n default pod/{head['metadata']['name']} 6379:6379"
    )
    allow(kube, "forward", ("get,create", "pods/portforward"))
    kube.until(lambda: "needs a token, and secrets" in laptop.run("rayfit", "why", *limited, status=3).said)
    token = kube.secret("demo", "auth_token")
    assert "Nothing is waiting" in laptop.run("env", f"RAY_AUTH_TOKEN={token}", "rayfit", "why", *limited).said
    # A cluster that was only listed is not sent this machine's token.
    survey = laptop.run("env", f"RAY_AUTH_TOKEN={token}", "rayfit", "why", "--context", "nobody", status=3)
    assert "1 could not be asked" in survey.said and token not in survey.said

    # Nor is one that only an agent has named.
    said = []

    async def ask(session):
        arguments = {"resource": {"kind": "RayCluster", "namespace": "default", "name": "demo"}}
        said.append(" ".join((await session.call_tool("why", arguments)).content[0].text.split()))

    for flags in (("--context", "nobody"), limited):
        talk(ask, *flags, enter=(*laptop.enter, f"RAY_AUTH_TOKEN={token}"))
    assert "needs a token" in said[0] and "Nothing is waiting" in said[1], said


def assert_tunnel_is_closed_to_others(laptop, command):
    def forwarded():
        sockets = laptop.run("ss", "-ltnpH").stdout.splitlines()
        own = [line for line in sockets if f"pid={command.process.pid}," in line]
        return [port for line in own if (port := re.search(r":(\d+) ", line)[1]) != "8270"]

    for port in wait_for(forwarded):
        reply = laptop.run("wget", "-t1", "-O-", f"http://127.0.0.1:{port}/api/version", status=None)
        assert "No data received" in reply.stderr, reply.stderr


def test_a_survey_names_what_has_no_pod_and_is_not_held_up_by_a_silent_cluster(kube):
    laptop = kube.laptop
    for namespace in ("team", "capped"):
        kube.kubectl("create", "namespace", namespace)
    kube.kubectl("create", "quota", "small", "-n", "capped", "--hard=limits.cpu=1")
    silent = "import socket, time; s = socket.create_server(('', 6379)); time.sleep(3600)  # no ray start"
    too_large = group({"cpu": 5000})
    job = {"entrypoint": "true", "rayClusterSpec": cluster_spec(head=too_large)}
    kube.until(lambda: "used" in kube.kubectl("get", "quota/small", "-n", "capped", "-o", "jsonpath={.status}"))
    kube.apply(
        resource("RayCluster", "over", cluster_spec(), "capped"),
        resource("RayCluster", "paused", cluster_spec(suspend=True), "team"),
        resource("RayCluster", "silent", cluster_spec(head=group({"cpu": 1}, container=run(silent))), "team"),
        resource("RayCluster", "typo", cluster_spec(head=group({"cpu": 1}, container={"image": "ray:typo"})), "team"),
        resource("RayCluster", "invalid", cluster_spec(workers("w", {"cpu": 1}, most=1) | {"minReplicas": 2}), "team"),
        resource("RayJob", "large", job, "team"),
        resource("RayJob", "refused", job | {"ttlSecondsAfterFinished": 5}, "team"),
        resource("RayService", "llms", {"rayClusterConfig": cluster_spec(head=too_large)}, "team"),
    )
    expected = {
        "RayCluster capped/over": ("stuck", ["not-admitted"]),
        "RayCluster team/invalid": ("stuck", ["pod-not-joined"]),
        "RayCluster team/silent": ("unchecked", []),
        "RayCluster team/typo": ("stuck", ["pod-not-joined"]),
        "RayJob team/large": ("stuck", ["pod-unschedulable"]),
        "RayJob team/refused": ("stuck", ["pod-not-joined"]),
        "RayService team/llms": ("stuck", ["pod-unschedulable"]),
    }
    survey = "--all-namespaces", "--timeout", "8s"
    wait_for(
        lambda: states(laptop.why(*survey)) == expected, lambda: laptop.run("rayfit", "why", *survey, status=None).said
    )
    text = laptop.run("rayfit", "why", *survey, status=1)
    assert "exceeded quota: small" in text.said and "did not answer within 8 s" in text.said
    assert "1 Insufficient cpu. pod" in text.said
    assert list(states(laptop.why("-n", "capped"))) == ["RayCluster capped/over"]
    for listed in laptop.why(*survey)["resources"]:
        alone = laptop.shell(f"{listed['next']} --timeout 8s", status=None)
        assert all(f"[{finding['code']}]" in alone.stdout for finding in listed["findings"]), alone.said


def run(code):
    return {"command": ["python", "-c", code]}


def states(survey):
    return {
        f"{it['kind']} {it['namespace']}/{it['name']}": (it["state"], [finding["code"] for finding in it["findings"]])
        for it in survey["resources"]
    }
