"""Story 1 on a RayService, from a laptop, through the real operator's reconciling."""

import json

import pytest
import yaml
from pods import cluster_spec, resource, workers
from rig import ROOT

pytestmark = [pytest.mark.kubernetes, pytest.mark.kuberay]

SERVICE = "--service", "prod/chat"


def story(**pod):
    config = yaml.safe_load((ROOT / "examples/story1.yaml").read_text())["spec"]["serveConfigV2"]
    config = config.replace("rayllm.backend", "rayllm_standin").replace("route_prefix: /\n", "route_prefix: /llm\n")
    config += "  - name: kept\n    route_prefix: /kept\n    import_path: serving:build\nproxy_location: HeadOnly\n"
    params = {"resources": """'{"accelerator_type_t4": 1}'"""}
    gpus = workers("gpu-group", {"cpu": 16, "nvidia.com/gpu": 1}, replicas=1, params=params, **pod)
    # Otherwise each of wait-gcs-ready's attempts takes most of a minute.
    gpus["template"]["spec"]["containers"][0]["env"].append({"name": "RAY_py_gcs_connect_timeout_s", "value": "5"})
    return resource("RayService", "chat", {"serveConfigV2": config, "rayClusterConfig": cluster_spec(gpus)}, "prod")


def test_story_1_from_the_worker_that_never_joins_to_a_rollback(kube):
    laptop = kube.laptop

    def app(*arguments, status=0):
        return laptop.run("rayfit", "app", *arguments, status=status)

    def statuses():
        status = kube.get("RayService", "chat", "prod").get("status", {}).get("activeServiceStatus", {})
        return {name: it["status"] for name, it in status.get("applicationStatuses", {}).items()}

    def active():
        return kube.get("RayService", "chat", "prod")["status"]["activeServiceStatus"]["rayClusterName"]

    def updates():
        path = "/api/v1/namespaces/prod/events?fieldSelector=reason=UpdatedServeApplications"
        return len(kube.kubernetes.call("GET", path)["items"])

    def ask(name):
        (head,) = kube.pods(f"ray.io/node-type=head,ray.io/cluster={active()}", "prod")
        return kube.get_url(f"http://{head['status']['podIP']}:8000/{name}")

    kube.kubectl("create", "namespace", "prod")
    # With the node's own resolver, the worker cannot look up the head's Service.
    kube.apply(story(dnsPolicy="Default"))
    laptop.finding("wrong-accelerator", *SERVICE)
    stuck = laptop.finding("pod-not-joined", *SERVICE, holds=lambda finding: finding["severity"] == "error")
    assert "gpu-group" in stuck["summary"] and "head's" in stuck["summary"], stuck

    kube.apply(story())
    kube.until(lambda: "on 2 nodes" in laptop.why(*SERVICE).get("summary", ""))
    wrong = laptop.finding("wrong-accelerator", *SERVICE)
    kube.until(lambda: [it["kind"] for it in laptop.why("-A")["resources"]] == ["RayService"])
    app("list", *SERVICE, status=1)
    fix = next(fix["command"] for fix in wrong["fixes"] if "app set" in fix.get("command", ""))
    laptop.shell(f"{fix} --yes")
    kube.until(lambda: statuses() == {"llm": "RUNNING", "kept": "RUNNING"})
    assert "accelerator_type_t4" in ask("llm")
    neighbour = json.loads(ask("kept"))["pid"]

    # Named by its RayCluster, the change still goes to the RayService.
    app("stop", "llm", "--cluster", f"prod/{active()}", "--yes")
    assert "name: llm" not in kube.get("RayService", "chat", "prod")["spec"]["serveConfigV2"]
    # A new operator sends the whole config again.
    kube.operator.stop()
    before = updates()
    kube.operator.start()
    kube.until(lambda: updates() > before)
    kube.until(lambda: statuses() == {"kept": "RUNNING"})

    app("start", "llm", *SERVICE, "--yes")
    app("set", "llm", "--env", "MODEL=other", *SERVICE, "--yes")
    app("rollback", "llm", *SERVICE, "--yes")
    assert "MODEL" not in kube.get("RayService", "chat", "prod")["spec"]["serveConfigV2"]
    kube.until(lambda: statuses() == {"llm": "RUNNING", "kept": "RUNNING"})
    assert "accelerator_type_t4" in ask("llm") and json.loads(ask("kept"))["pid"] == neighbour
    assert "none is stuck" in laptop.run("rayfit", "why", "-n", "prod").said
