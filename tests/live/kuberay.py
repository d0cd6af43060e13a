"""KubeRay's operator, and a RayCluster whose workers a test starts itself, so that it can kill and freeze them."""

import contextlib
import http.server
import json
import ssl
import threading
import time

import requests
from apiserver import CORE, RAY, tool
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
    kubernetes.apply(rbac | {"kind": "Role", "rules": rules}, rbac | binding)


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


@contextlib.contextmanager
def api_server(folder, manifest, head_pod):
    """Serves a RayCluster and its head pod, which may be edited meanwhile. Yields the path of a kubeconfig."""

    class Api(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = {"metadata": {}, "items": [head_pod]} if "/pods" in self.path else manifest
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        try:
            yield str(folder / "kubeconfig")
        finally:
            server.shutdown()


def add_pod(kubernetes, name, group, status, role="worker", **spec):
    labels = {"ray.io/cluster": NAME, "ray.io/group": group, "ray.io/node-type": role}
    kubernetes.call(
        "POST", f"{CORE}/pods", {"metadata": {"name": name, "labels": labels}, "spec": TEMPLATE["spec"] | spec}
    )
    kubernetes.call("PATCH", f"{CORE}/pods/{name}/status", {"status": status})


class Operator:
    """KubeRay's own. `within` is a command that runs it, as in other namespaces."""

    def __init__(self, kubernetes, within=()):
        self.kubernetes, folder = kubernetes, tool("kuberay")
        flags = ["--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0"]
        self.command = [*within, folder / "bin/ray-operator", *flags]
        kubernetes.install_crds(folder / "config/crd/bases")
        self.start()

    def start(self):
        self.process = self.kubernetes.start("operator", self.command)

    def stop(self):
        Cluster.kill(self.process)

    def groups(self):
        groups = self.kubernetes.call("GET", RESOURCE)["spec"]["workerGroupSpecs"]
        return {group["groupName"]: group for group in groups}

    def pods(self, group):
        listed = self.kubernetes.call("GET", f"{CORE}/pods?labelSelector=ray.io/group={group}")
        return [pod["metadata"]["name"] for pod in listed["items"]]


class Workers:
    """Adds a node to the test's own cluster for each worker pod that the operator makes, and kills it with its pod."""

    def __init__(self, operator, cluster, types):
        self.operator, self.kubernetes, self.cluster, self.types = operator, operator.kubernetes, cluster, types
        self.lock = threading.Lock()
        self.created, self.nodes, self.is_done = [], {}, False

    @contextlib.contextmanager
    def running(self):
        thread = threading.Thread(target=self._run)
        thread.start()
        try:
            yield self
        finally:
            self.is_done = True
            # It may be starting a node for a cluster that is gone, which ends when the test kills its nodes.
            thread.join(5)

    @contextlib.contextmanager
    def paused(self):
        """Meanwhile no pod is made, and no node is started."""
        with self.lock:
            self.operator.process.suspend()
            try:
                yield
            finally:
                self.operator.process.resume()

    def _run(self):
        while not self.is_done:
            # The API server may be restarting.
            with self.lock, contextlib.suppress(requests.RequestException, AssertionError):
                self._follow(self.kubernetes.call("GET", f"{CORE}/pods")["items"])
            time.sleep(0.5)

    def _follow(self, pods):
        for gone in self.nodes.keys() - {pod["metadata"]["name"] for pod in pods}:
            Cluster.kill(self.nodes.pop(gone))
        for pod in pods:
            name, group = pod["metadata"]["name"], pod["metadata"]["labels"]["ray.io/group"]
            if "containerStatuses" in pod["status"]:
                continue
            status = NO_IMAGE if group == "broken" else RUNNING
            self.kubernetes.call("PATCH", f"{CORE}/pods/{name}/status", {"status": status})
            if group in self.types:
                self.created.append(group)
            if group in self.types and group != "broken":
                env = {"RAY_CLOUD_INSTANCE_ID": name, "RAY_NODE_TYPE_NAME": group}
                self.nodes[name] = self.cluster.add({**self.types[group][2], "env": env})
