"""Registers the node, and runs the pods that the scheduler binds to it: python -m kubelet SETTINGS."""

import json
import ssl
import sys
import threading
import time
from pathlib import Path

from aiohttp import web

from . import HOST, NODE, network, streams
from .api import Api
from .pod import Pod

PORT = 10250


class Node:
    def __init__(self, settings):
        self.api = Api(settings["url"], settings["token"], settings["certificate"])
        self.folder, self.images, self.pods = Path(settings["folder"]), settings["images"], {}
        port = settings["url"].rsplit(":", 1)[1]
        self.env = {"KUBERNETES_SERVICE_HOST": HOST}
        self.env |= {"KUBERNETES_SERVICE_PORT": port, "KUBERNETES_SERVICE_PORT_HTTPS": port}
        status = {
            "capacity": settings["capacity"],
            "allocatable": settings["capacity"],
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": HOST}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": PORT}},
        }
        metadata = {"name": NODE, "labels": settings["labels"]}
        self.api.call("POST", "/api/v1/nodes", {"metadata": metadata, "status": status})

    def find(self, namespace, name, **_):
        path = f"/api/v1/namespaces/{namespace}/pods/{name}"
        found = [pod for pod in list(self.pods.values()) if pod.path == path]
        if not found:
            raise web.HTTPNotFound(text=f"pod {name} is not on this node")
        return found[-1]

    def run(self):
        while True:
            listed = self.api.call("GET", f"/api/v1/pods?fieldSelector=spec.nodeName={NODE}")["items"]
            wanted = {pod["metadata"]["uid"] for pod in listed if "deletionTimestamp" not in pod["metadata"]}
            for pod in listed:
                if pod["metadata"]["uid"] not in self.pods:
                    self.pods[pod["metadata"]["uid"]] = started = Pod(self, pod)
                    started.start()
            for uid, pod in self.pods.items():
                pod.is_deleted = uid not in wanted
            self.publish(network.hosts(self.api.call("GET", "/api/v1/services")["items"], listed))
            time.sleep(0.5)

    def publish(self, hosts):
        """Containers have this very file mounted, so it is rewritten in place."""
        with (self.folder / "hosts").open("r+") as file:
            if file.read() != hosts:
                file.seek(0)
                file.write(hosts)
                file.truncate()


def main(settings):
    node = Node(settings)
    threading.Thread(target=node.run, daemon=True).start()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(settings["certificate"], settings["key"])
    web.run_app(streams.application(node), host=HOST, port=PORT, ssl_context=tls, print=None)


main(json.loads(Path(sys.argv[1]).read_text()))
