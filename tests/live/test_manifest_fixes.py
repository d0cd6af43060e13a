"""The fixes of `check` and `why` for KubeRay's resources, applied as written under the real operator."""

import json

import pytest
import serving
import yaml
from pods import PAUSE, RAYFIT_IMAGE, cluster_spec, group, resource, workers
from rig import wait_for

pytestmark = [pytest.mark.kubernetes, pytest.mark.kuberay]


@pytest.mark.slow
def test_a_rayservice_that_outgrows_its_workers(kube, tmp_path):
    laptop, path = kube.laptop, tmp_path / "service.yaml"
    config = serving.config(app={"num_replicas": 2, "ray_actor_options": {"num_cpus": 0, "resources": {"slot": 1}}})
    # YAML leaves these quotes to the shell, which takes them away.
    slots = workers("slots", {"cpu": 1}, replicas=1, params={"resources": '{"slot": 1}'})
    spec = {"serveConfigV2": yaml.safe_dump({**config, "http_options": {}}), "rayClusterConfig": cluster_spec(slots)}
    path.write_text(yaml.safe_dump(resource("RayService", "llms", spec)))
    laptop.run("kubectl", "apply", "-f", path)
    crash = laptop.finding("pod-not-joined", "--service", "llms", holds=lambda it: "has failed" in it["summary"])
    assert "unexpected extra argument" in laptop.shell(crash["fixes"][0]["command"]).said

    # The quotes are corrected, and the worker that is still missing costs money, so it is only suggested.
    assert "exceeds-cluster" in laptop.run("rayfit", "check", path, "--fix", status=1).said
    laptop.run("kubectl", "apply", "-f", path)

    def patch():
        report = laptop.why("--service", "llms")
        commands = [fix.get("command", "") for it in report.get("findings", []) for fix in it["fixes"]]
        return "on 2 nodes" in report.get("summary", "") and next((it for it in commands if "patch" in it), None)

    laptop.shell(wait_for(patch, lambda: laptop.run("rayfit", "why", "--service", "llms", status=None).stdout, PAUSE))
    kube.until(lambda: kube.get("RayService", "llms")["status"].get("serviceStatus") == "Running")
    assert "Nothing is waiting on 3 nodes" in laptop.run("rayfit", "why", "--service", "llms").said


def test_a_rayjob_whose_entrypoint_does_not_fit(kube, tmp_path):
    laptop, path, named = kube.laptop, tmp_path / "job.yaml", ("--rayjob", "train")
    sidecar = {"enableInTreeAutoscaling": True, "autoscalerOptions": {"image": RAYFIT_IMAGE}}
    cluster = cluster_spec(
        workers("gpu", {"cpu": 1, "nvidia.com/gpu": 1}), head=group({"cpu": 1}, lean=False), **sidecar
    )
    spec = {"entrypoint": "echo trained", "entrypointNumGpus": 1, "rayClusterSpec": cluster}
    path.write_text(yaml.safe_dump(resource("RayJob", "train", spec)))
    laptop.run("kubectl", "apply", "-f", path)
    limit = laptop.finding("scale-limit", *named)
    (patch,) = (fix["command"] for fix in limit["fixes"] if "kubectl patch" in fix.get("command", ""))
    (finding,) = json.loads(laptop.run("rayfit", "check", path, "--json", status=1).stdout)["findings"]
    laptop.shell(next(fix["command"] for fix in finding["fixes"] if "command" in fix))
    assert "no change" in laptop.shell(patch).said
    kube.until(lambda: kube.get("RayJob", "train")["status"]["jobDeploymentStatus"] == "Complete")
    assert "none is stuck" in laptop.run("rayfit", "why", "-n", "default").said
