"""The chart, installed beside a RayService, with its own command under its own Role."""

import json
import os
import subprocess

import pytest
import serving
import yaml
from apiserver import tool
from pods import cluster_spec, group, resource
from rig import ROOT, rayfit

CHART = ROOT / "deploy/helm/rayfit"
OPTIONS = "queue.enabled", "ingress.enabled", "serviceMonitor.enabled", "alerts.enabled", "dashboard.enabled"

pytestmark = pytest.mark.kubernetes


def helm(*arguments, home, env=None, status=0):
    env = {"PATH": os.environ["PATH"], "HOME": home, **(env or {})}
    result = subprocess.run([tool("kubernetes") / "helm", *arguments], env=env, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout if status == 0 else result.stderr


def test_the_chart_lints_and_renders_every_option(tmp_path):
    settings = "--set", ",".join([*(f"{name}=true" for name in OPTIONS), "cluster=demo,ingress.host=ray.example.com"])
    helm("lint", "--strict", CHART, *settings, home=tmp_path)
    helm("lint", "--strict", CHART, home=tmp_path)
    assert "give either" in helm("template", CHART, home=tmp_path, status=1)
    made = {it["kind"]: it for it in yaml.safe_load_all(helm("template", "team", CHART, *settings, home=tmp_path))}
    assert made["PrometheusRule"]["spec"] == yaml.safe_load((ROOT / "deploy/alerts.yaml").read_text())
    assert made["ConfigMap"]["data"]["rayfit.json"] == (ROOT / "deploy/grafana.json").read_text()
    assert made["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert made["ServiceMonitor"]["spec"]["endpoints"][0]["authorization"]["credentials"]["name"] == "team-rayfit-token"
    assert "--allow-host=ray.example.com" in made["Deployment"]["spec"]["template"]["spec"]["containers"][0]["args"]
    rules = made["Role"]["rules"]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list"}
    assert [rule["resourceNames"] for rule in rules if rule["resources"] == ["secrets"]] == [["demo"]]


def service(cpus):
    cluster = cluster_spec(head=group({"cpu": cpus}, lean=False), authOptions={"mode": "token", "secretName": "ray"})
    config = json.dumps({"applications": serving.config(app={})["applications"]})
    spec = {"serveConfigV2": config, "rayClusterConfig": cluster, "rayClusterDeletionDelaySeconds": 3600}
    return resource("RayService", "llms", spec, "team")


@pytest.mark.kuberay
def test_the_server_shows_jobs_keeps_its_history_and_follows_an_upgrade(kube, tmp_path):
    def install(*settings):
        flags = "--namespace=team", "--set=service=llms,rayTokenSecret=ray,ingress.enabled=true,ingress.host=a.example"
        env = {"KUBECONFIG": kube.kubernetes.config}
        helm("upgrade", "--install", "rayfit", CHART, *flags, *settings, "--wait", home=tmp_path, env=env)
        (pod,) = kube.ready("app.kubernetes.io/name=rayfit", namespace="team")
        return f"http://{pod['status']['podIP']}:8270"

    def submit(job, token, status=0):
        command = "ray", "job", "submit", "--address", url, "--submission-id", job, "--no-wait", "--", "sleep", "3"
        env = {**os.environ, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr

    def has_succeeded(job):
        return "SUCCEEDED" in kube.get_url(f"{url}/api/jobs/{job}", rays_token)

    def is_in_history(job):
        return rayfit("why", "--job", job, "--server", url, env={"RAYFIT_WEB_TOKEN": token}).returncode == 0

    def page(path):
        return kube.get_url(f"{url}/{path}", token)

    kube.kubectl("create", "namespace", "team")
    kube.kubectl("label", "namespace", "team", "pod-security.kubernetes.io/warn=restricted")
    rays_token = "a-token-for-this-test"
    kube.kubectl("create", "secret", "generic", "ray", "-n", "team", f"--from-literal=auth_token={rays_token}")
    volume = {
        "capacity": {"storage": "10Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": str(tmp_path / "pv")},
    }
    kube.apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": volume}, service(2)
    )
    url = install("--set=queue.enabled=true")
    token = kube.secret("rayfit-token", "token", "team")
    kube.until(
        lambda: (
            "on 1 node (2 CPU)" in page("api/why") and "session_name" in kube.get_url(f"{url}/api/version", rays_token)
        )
    )
    assert not kube.get_url(f"{url}/jobs")
    submit("refused", token, status=1)
    submit("before", rays_token)
    kube.until(lambda: "before" in page("jobs"))
    kube.until(lambda: has_succeeded("before") and is_in_history("before"))

    url = install("--set=queue.enabled=true,extraArgs={--keep,30d}")
    assert is_in_history("before")

    kube.until(lambda: kube.get("RayService", "llms", "team")["status"].get("serviceStatus") == "Running")
    kube.apply(service(3))
    kube.until(lambda: "on 1 node (3 CPU)" in page("api/why"))
    assert len(kube.pods("ray.io/node-type=head", "team")) == 2
    submit("after", rays_token)
    kube.until(lambda: has_succeeded("after"))
    assert "after" in kube.laptop.run("rayfit", "jobs", "--all", "--service", "team/llms").said
    assert is_in_history("before")
    (pod,) = kube.pods("app.kubernetes.io/name=rayfit", "team")
    log = kube.kubectl("logs", "-n", "team", pod["metadata"]["name"])
    assert "forbidden" not in log + page("api/why") and rays_token not in log
