"""A RayCluster, and a small operator that turns its replicas into pods and real Ray workers."""

import contextlib
import http.server
import json
import secrets
import ssl
import threading
import time

import requests
from kubernetes import CORE, RAY
from rig import Cluster

NAME = "demo"
RESOURCE = f"{RAY}/rayclusters/{NAME}"
# What KubeRay grants its autoscaler.
SIDECAR_RULES = [
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "patch"]},
    {"apiGroups": [""], "resources": ["pods/resize"], "verbs": ["patch"]},
    {"apiGroups": ["ray.io"], "resources": ["rayclusters"], "verbs": ["get", "patch"]},
]
TEMPLATE = {"spec": {"containers": [{"name": "ray", "image": "ray"}]}}
RUNNING = {
    "phase": "Running",
    "containerStatuses": [{"name": "ray", "ready": True, "state": {"running": {}}}],
}
NO_IMAGE = {
    "phase": "Pending",
    "containerStatuses": [{"name": "ray", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "no tag"}}}],
}


def manifest(types, idle_seconds, prices=None):
    """`types` maps a name to its least and most replicas, and its resources."""

    def group(name, least, most, resources):
        custom = {key: amount for key, amount in resources.items() if key not in ("CPU", "GPU")}
        params = {"num-cpus": str(resources["CPU"]), "num-gpus": str(resources.get("GPU", 0))}
        params |= {"resources": f"'{json.dumps(custom)}'"} if custom else {}
        counts = {"replicas": least, "minReplicas": least, "maxReplicas": most}
        return {"groupName": name, **counts, "rayStartParams": params, "template": TEMPLATE}

    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"name": NAME, "annotations": {"rayfit/prices": json.dumps(prices)} if prices else {}},
        "spec": {
            "enableInTreeAutoscaling": True,
            "autoscalerOptions": {"idleTimeoutSeconds": idle_seconds},
            "headGroupSpec": {"rayStartParams": {"num-cpus": "0"}, "template": TEMPLATE},
            "workerGroupSpecs": [group(name, *kind) for name, kind in types.items()],
        },
    }


def grant(kubernetes, rules):
    """Replaces what the context `nobody` may do."""
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "sidecar"}}
    binding = {
        "kind": "RoleBinding",
        "subjects": [{"kind": "User", "name": "nobody"}],
        "roleRef": {"kind": "Role", "name": "sidecar", "apiGroup": "rbac.authorization.k8s.io"},
    }
    items = [rbac | {"kind": "Role", "rules": rules}, rbac | binding]
    kubernetes.kubectl("apply", "-f-", stdin={"apiVersion": "v1", "kind": "List", "items": items})


@contextlib.contextmanager
def kubelet(kubernetes, log):
    """A node called `only`, on which every container has this log."""

    class Logs(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(log.encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(kubernetes.folder / "apiserver.crt", kubernetes.folder / "apiserver.key")
    with http.server.HTTPServer(("127.0.0.1", 0), Logs) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        addresses = [{"type": "InternalIP", "address": "127.0.0.1"}]
        status = {"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}}}
        kubernetes.call("POST", "/api/v1/nodes", {"metadata": {"name": "only"}, "status": status})
        try:
            yield
        finally:
            server.shutdown()


def add_pod(kubernetes, name, group, status, role="worker", **spec):
    labels = {"ray.io/cluster": NAME, "ray.io/group": group, "ray.io/node-type": role}
    kubernetes.call(
        "POST", f"{CORE}/pods", {"metadata": {"name": name, "labels": labels}, "spec": TEMPLATE["spec"] | spec}
    )
    kubernetes.call("PATCH", f"{CORE}/pods/{name}/status", {"status": status})


class Operator:
    """Like KubeRay's, it deletes only the pods that are named, and never empties that list."""

    def __init__(self, kubernetes, cluster, types):
        self.kubernetes, self.cluster, self.types = kubernetes, cluster, types
        self.pause = threading.Lock()
        self.created, self.nodes, self.is_done = [], {}, False

    @contextlib.contextmanager
    def running(self):
        thread = threading.Thread(target=self._run)
        thread.start()
        try:
            yield self
        finally:
            self.is_done = True
            thread.join()

    def groups(self):
        return {
            group["groupName"]: group for group in self.kubernetes.call("GET", RESOURCE)["spec"]["workerGroupSpecs"]
        }

    def pods(self, group):
        listed = self.kubernetes.call("GET", f"{CORE}/pods?labelSelector=ray.io/group={group}")
        return [pod["metadata"]["name"] for pod in listed["items"]]

    def _run(self):
        while not self.is_done:
            # The API server may be restarting.
            with self.pause, contextlib.suppress(requests.RequestException, AssertionError):
                for name, group in self.groups().items():
                    self._reconcile(name, group)
            time.sleep(0.5)

    def _reconcile(self, name, group):
        pods = self.pods(name)
        for pod in set(pods) & set(group.get("scaleStrategy", {}).get("workersToDelete", [])):
            if pod in self.nodes:
                Cluster.kill(self.nodes.pop(pod))
            self.kubernetes.call("DELETE", f"{CORE}/pods/{pod}")
            pods.remove(pod)
        for _ in range(group["replicas"] - len(pods)):
            pod = f"{name}-{secrets.token_hex(3)}"
            add_pod(self.kubernetes, pod, name, NO_IMAGE if name == "broken" else RUNNING)
            self.created.append(name)
            if name != "broken":
                env = {"RAY_CLOUD_INSTANCE_ID": pod, "RAY_NODE_TYPE_NAME": name}
                self.nodes[pod] = self.cluster.add({**self.types[name][2], "env": env})
