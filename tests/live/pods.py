"""Kubernetes with its real scheduler and controllers and KubeRay's operator, on a node whose pods run real Ray."""

import base64
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import requests
import schemas
from apiserver import Kubernetes
from commands import Running
from kubelet import HOST, network
from kuberay import Operator
from rig import PATIENCE, ROOT, SMALL_STORE, wait_for

RAY_IMAGE, RAYFIT_IMAGE = "rayproject/ray:2.61.0", "rayfit:latest"
CONTROLLERS = (
    "garbagecollector,job,deployment,replicaset,serviceaccount,root-ca-cert-publisher,resourcequota,namespace,"
    "persistentvolume-binder,pvc-protection,endpoint,endpointslice"
)
# A poll here costs a good part of a core, and a head gives up if it does not start within 30 s.
PAUSE = 2
CAPACITY = {"cpu": "1000", "memory": "4Ti", "pods": "200", "nvidia.com/gpu": "8", "google.com/tpu": "64"}
TPU_SELECTOR = {"cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice", "cloud.google.com/gke-tpu-topology": "2x4"}


def images():
    """What each image would have: an entrypoint, variables and files."""
    is_tuning = ("RAY_enable_worker", "RAY_prestart", "RAY_memory", "RAY_worker", "RAY_SERVE", "RAY_USAGE", "QUICK")
    ray_env = {name: value for name, value in os.environ.items() if name.startswith(is_tuning)}
    ray_env["PATH"] = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    ray_env["PYTHONPATH"] = f"{Path(__file__).parent}:{ROOT / 'examples/story1-live'}"
    programs = {"/run/bin/rayfit": os.environ["RAYFIT"], "/run/bin/ray": str(ROOT / "deploy/ray")}
    return {
        RAY_IMAGE: {"entrypoint": [], "env": ray_env, "files": {}},
        RAYFIT_IMAGE: {"entrypoint": ["rayfit"], "env": {"PATH": "/run/bin:/usr/bin:/bin"}, "files": programs},
    }


def group(limits, lean=True, params=None, container=None, **pod):
    """The start parameters and template of a group. A lean one has no metrics agent, and so needs other probes."""
    ray = {"name": "ray", "image": RAY_IMAGE, "resources": {"limits": {"memory": "4Gi", **limits}}}
    if lean:
        probe = {"exec": {"command": ["true"]}}
        ray |= {"env": [{"name": "IDLE_AGENTS", "value": "metrics"}], "readinessProbe": probe, "livenessProbe": probe}
    params = {"object-store-memory": str(SMALL_STORE), **(params or {})}
    return {"rayStartParams": params, "template": {"spec": {"containers": [ray | (container or {})], **pod}}}


def workers(name, limits, replicas=0, most=None, **options):
    counts = {"replicas": replicas, "minReplicas": 0, "maxReplicas": most or replicas}
    return {"groupName": name, **counts, **group(limits, **options)}


def cluster_spec(*groups, head=None, **more):
    head = head or group({"cpu": 2}, lean=False)
    spec = {"rayVersion": "2.61.0", "authOptions": {"mode": "token"}, "headGroupSpec": head}
    return spec | {"workerGroupSpecs": list(groups), **more}


def resource(kind, name, spec, namespace="default", **metadata):
    metadata = {"name": name, "namespace": namespace, **metadata}
    return {"apiVersion": "ray.io/v1", "kind": kind, "metadata": metadata, "spec": spec}


class Laptop:
    """A machine that has a kubeconfig, reaches the API server and no pod, and knows no token of Ray's."""

    def __init__(self, kubernetes):
        self.sandbox = network.Sandbox(reaches_pods=False)
        kubernetes.stack.callback(self.sandbox.close)
        home = kubernetes.folder / "laptop"
        home.mkdir()
        (home / "kubectl-rayfit").symlink_to(os.environ["RAYFIT"])
        path = f"{home}:{kubernetes.programs}:{os.environ['PATH']}"
        env = {"KUBECONFIG": kubernetes.config, "HOME": home, "PATH": path}
        self.enter = [*self.sandbox.enter, "env", "-i", *(f"{name}={value}" for name, value in env.items())]

    def run(self, *command, status=0, stdin=None):
        """With `status` None, any will do."""
        command = list(map(str, command))
        result = subprocess.run([*self.enter, *command], input=stdin, capture_output=True, text=True, timeout=PATIENCE)
        assert status in (None, result.returncode), f"{command}: {result.returncode}\n{result.stdout}{result.stderr}"
        if command[0] == "rayfit":
            schemas.validate_output(command[1:], result.stdout)
        result.said = " ".join((result.stdout + result.stderr).split())
        return result

    def shell(self, line, **options):
        return self.run("bash", "-c", line, **options)

    def start(self, *command):
        return Running(*self.enter, *command)

    def why(self, *flags):
        return json.loads(self.run("rayfit", "why", "--json", *flags, status=None).stdout)

    def finding(self, code, *flags, holds=lambda finding: True):
        """Waits for a warning or an error with this code."""

        def found():
            findings = self.why(*flags).get("findings", [])
            return next((it for it in findings if it["code"] == code and it["severity"] != "note" and holds(it)), None)

        return wait_for(found, lambda: self.run("rayfit", "why", *flags, status=None).said, PAUSE)


class World:
    def __init__(self, kubernetes):
        self.kubernetes, self.kubectl, self.apply = kubernetes, kubernetes.kubectl, kubernetes.apply
        own = f"--kubeconfig={kubernetes.config} --leader-elect=false --secure-port=0"
        certificate = kubernetes.folder / "apiserver.crt"
        self.folder = kubernetes.folder / "node"
        self.folder.mkdir()
        for name in ("hosts", "local-hosts"):
            (self.folder / name).write_text(network.LOCAL_HOSTS)
        (self.folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        with_names = f'mount --no-mtab --bind {self.folder}/hosts /etc/hosts && exec "$@"'
        self.operator = Operator(kubernetes, within=["unshare", "--mount", "sh", "-c", with_names, "-"])
        # The garbage collector finds only the kinds that exist when it starts, until it looks again half a minute on.
        kubernetes.start_own(f"kube-controller-manager {own} --controllers={CONTROLLERS} --root-ca-file={certificate}")
        kubernetes.start_own(f"kube-scheduler {own}")
        settings = {"url": kubernetes.url, "token": kubernetes.token, "folder": self.folder, "images": images()}
        settings |= {"certificate": certificate, "key": certificate.with_suffix(".key")}
        settings |= {"capacity": CAPACITY, "labels": TPU_SELECTOR}
        (self.folder / "settings.json").write_text(json.dumps(settings, default=str))
        kubernetes.start("kubelet", [sys.executable, "-m", "kubelet", self.folder / "settings.json"])
        self.laptop = Laptop(kubernetes)

    def get(self, kind, name, namespace="default"):
        return self.kubernetes.call("GET", f"/apis/ray.io/v1/namespaces/{namespace}/{kind.lower()}s/{name}")

    def pods(self, selector, namespace="default"):
        listed = self.kubernetes.call("GET", f"/api/v1/namespaces/{namespace}/pods?labelSelector={selector}")["items"]
        return [pod for pod in listed if "deletionTimestamp" not in pod["metadata"]]

    def ready(self, selector, count=1, namespace="default"):
        """Waits until exactly this many pods match, and all are ready."""

        def all_ready():
            pods = self.pods(selector, namespace)
            is_ready = [{"type": "Ready", "status": "True"}.items() <= it.items() for it in conditions(pods)]
            return len(pods) == count == sum(is_ready) and [pods]

        return self.until(all_ready)[0]

    def get_url(self, url, token=None):
        """Returns the page, or nothing while there is none."""
        with contextlib.suppress(requests.RequestException):
            reply = requests.get(url, headers={"Authorization": f"Bearer {token}"} if token else {}, timeout=30)
            return reply.text if reply.ok else ""
        return ""

    def secret(self, name, key, namespace="default"):
        encoded = self.kubernetes.call("GET", f"/api/v1/namespaces/{namespace}/secrets/{name}")["data"][key]
        return base64.b64decode(encoded).decode()

    def until(self, probe):
        return wait_for(probe, self.describe, PAUSE)

    def describe(self):
        logs = sorted(self.folder.glob("*/*.log"), key=lambda log: log.stat().st_mtime)[-4:]
        tails = [f"--- {log.parent.name}/{log.name}\n{log.read_text()[-1500:]}" for log in logs]
        listing = self.kubectl("get", "pods,rayclusters,rayservices,rayjobs", "-A")
        return "\n".join([listing, self.kubernetes.log("kubelet"), self.kubernetes.log("operator")[-1200:], *tails])

    def clear(self):
        """Deletes every Ray resource, so that no test's nodes use CPU beside the next."""
        self.kubectl("delete", "rayjobs,rayservices,rayclusters", "--all", "-A")
        self.until(lambda: not self.kubectl("get", "pods", "-A", "-l", "ray.io/cluster", "-o", "name"))


def conditions(pods):
    return [condition for pod in pods for condition in pod["status"].get("conditions", [])]


@contextlib.contextmanager
def world(folder):
    with network.bridge(), Kubernetes(folder, HOST).running() as kubernetes:
        yield World(kubernetes)
