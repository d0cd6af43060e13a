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


RAYS_TOKEN = "a-token-for-this-test"
# The history misses a job that is shorter than its polls.
JOB = "sleep", "25"


class Release:
    """The chart, installed in the namespace `team`."""

    def __init__(self, kube, home):
        self.kube, self.home = kube, home

    def install(self, *settings):
        values = "service=llms,rayTokenSecret=ray,queue.enabled=true,ingress.enabled=true,ingress.host=a.example"
        command = "upgrade", "--install", "rayfit", CHART, "--namespace=team", f"--set={values}", *settings, "--wait"
        helm(*command, home=self.home, env={"KUBECONFIG": self.kube.kubernetes.config})
        (self.pod,) = self.kube.ready("app.kubernetes.io/name=rayfit", namespace="team")
        self.url = f"http://{self.pod['status']['podIP']}:8270"

    def page(self, path):
        return self.kube.get_url(f"{self.url}/{path}", self.token)

    def submit(self, job, token=RAYS_TOKEN, status=0):
        command = "ray", "job", "submit", "--address", self.url, "--submission-id", job, "--no-wait", "--", *JOB
        env = {**os.environ, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr

    def has_succeeded(self, job):
        return "SUCCEEDED" in self.kube.get_url(f"{self.url}/api/jobs/{job}", RAYS_TOKEN)

    def remembers(self, job):
        return rayfit("why", "--job", job, "--server", self.url, env={"RAYFIT_WEB_TOKEN": self.token}).returncode == 0

    def assert_role_is_enough(self):
        log = self.kube.kubectl("logs", "-n", "team", self.pod["metadata"]["name"])
        assert "forbidden" not in log + self.page("api/why") and RAYS_TOKEN not in log


@pytest.fixture(scope="module")
def release(kubernetes_with_a_node, tmp_path_factory):
    """With a job that has ended, called `before`."""
    kube, home = kubernetes_with_a_node, tmp_path_factory.mktemp("helm")
    kube.kubectl("create", "namespace", "team")
    kube.kubectl("create", "secret", "generic", "ray", "-n", "team", f"--from-literal=auth_token={RAYS_TOKEN}")
    disk = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(home / "pv")}}
    kube.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": disk}, service(2))
    it = Release(kube, home)
    it.install()
    it.token = kube.secret("rayfit-token", "token", "team")
    kube.until(lambda: "on 1 node (2 CPU)" in it.page("api/why"))
    kube.until(lambda: "session_name" in kube.get_url(f"{it.url}/api/version", RAYS_TOKEN))
    it.submit("before")
    kube.until(lambda: "before" in it.page("jobs"))
    kube.until(lambda: it.has_succeeded("before") and it.remembers("before"))
    return it


@pytest.mark.kuberay
def test_the_server_needs_its_tokens_and_keeps_its_history_through_an_upgrade(release):
    assert not release.kube.get_url(f"{release.url}/jobs")
    release.submit("refused", release.token, status=1)
    release.assert_role_is_enough()
    release.install("--set=extraArgs={--keep,30d}")
    assert release.remembers("before")


@pytest.mark.kuberay
@pytest.mark.slow
def test_the_server_follows_a_rayservice_to_its_new_cluster(release):
    kube = release.kube
    kube.until(lambda: kube.get("RayService", "llms", "team")["status"].get("serviceStatus") == "Running")
    kube.apply(service(3))
    kube.until(lambda: "on 1 node (3 CPU)" in release.page("api/why"))
    assert len(kube.pods("ray.io/node-type=head", "team")) == 2
    release.submit("after")
    kube.until(lambda: release.has_succeeded("after"))
    assert "after" in kube.laptop.run("rayfit", "jobs", "--all", "--service", "team/llms").said
    assert release.remembers("before")
    release.assert_role_is_enough()
