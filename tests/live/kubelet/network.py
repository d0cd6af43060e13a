"""Each pod has a network namespace on one bridge, and finds Services by a hosts file."""

import contextlib
import itertools
import os
import subprocess
import time

from . import HOST

BRIDGE = "pods"
LOCAL_HOSTS = "127.0.0.1 localhost\n"
NUMBERS = itertools.count(2)


def ip(*commands, within=()):
    subprocess.run([*within, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextlib.contextmanager
def bridge():
    # A bridge otherwise takes the address of one of its ports, and changes it as they come and go.
    ip(f"link add name {BRIDGE} address 02:00:00:00:00:01 type bridge")
    try:
        ip(f"addr add {HOST}/16 dev {BRIDGE}", f"link set dev {BRIDGE} up")
        yield
    finally:
        ip(f"link delete dev {BRIDGE}")


class Sandbox:
    """A network namespace. With `reaches_pods` off it is like a laptop, which reaches only the API server."""

    def __init__(self, reaches_pods=True):
        number = next(NUMBERS) + (0 if reaches_pods else 60_000)
        self.address = f"10.244.{number // 250}.{number % 250 + 2}"
        self.holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        namespace = f"/proc/{self.holder.pid}/ns/net"
        while os.readlink(namespace) == os.readlink("/proc/self/ns/net"):
            time.sleep(0.01)
        self.enter = ["nsenter", f"--net={namespace}"]
        # An earlier kubelet's link can outlive it, so the name must not start again with the numbers.
        link = f"veth{self.holder.pid}"
        ip(f"link add name {link} type veth peer name eth0 netns {self.holder.pid}")
        ip(f"link set dev {link} master {BRIDGE} up")
        address, route = ("/16", f"default via {HOST}") if reaches_pods else ("/32", f"{HOST} dev eth0")
        links = "link set dev lo up", "link set dev eth0 up", f"addr add {self.address}{address} dev eth0"
        ip(*links, f"route add {route}", within=self.enter)

    def close(self):
        self.holder.kill()
        self.holder.wait()


def hosts(services, pods):
    """Gives each Service's names to the first pod that it would send traffic to."""
    lines = [f"{pod['status']['podIP']} {pod['metadata']['name'][:63]}\n" for pod in pods if "podIP" in pod["status"]]
    for service in services:
        name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
        if pod := next((pod for pod in pods if is_endpoint(pod, service)), None):
            names = [f"{name}.{namespace}.svc.cluster.local", f"{name}.{namespace}.svc", f"{name}.{namespace}", name]
            lines.append(f"{pod['status']['podIP']} {' '.join(names)}\n")
    return LOCAL_HOSTS + "".join(lines)


def is_endpoint(pod, service):
    metadata, selector = pod["metadata"], service["spec"].get("selector")
    is_ready = any(it["type"] == "Ready" and it["status"] == "True" for it in pod["status"].get("conditions", []))
    return (
        selector
        and metadata["namespace"] == service["metadata"]["namespace"]
        and selector.items() <= metadata.get("labels", {}).items()
        and "podIP" in pod["status"]
        and "deletionTimestamp" not in metadata
        and (is_ready or service["spec"].get("publishNotReadyAddresses"))
    )
