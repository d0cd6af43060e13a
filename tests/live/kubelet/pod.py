"""One pod, from its init containers to its deletion."""

import threading
import time

from . import HOST
from .container import Container, now
from .inputs import Inputs
from .network import Sandbox

LONGEST_GRACE = 3


class Pod(threading.Thread):
    def __init__(self, node, pod):
        super().__init__(daemon=True, name=pod["metadata"]["name"])
        self.node, self.spec, self.uid = node, pod["spec"], pod["metadata"]["uid"]
        self.path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{self.name}"
        self.folder = node.folder / f"{self.name}-{self.uid[:4]}"
        self.folder.mkdir()
        self.sandbox, self.started_at, self.is_deleted = Sandbox(), now(), False
        self.inputs = Inputs(node.api, pod, self.sandbox.address, self.folder)
        self.inits = [Container(self, spec) for spec in self.spec.get("initContainers", [])]
        self.containers = [Container(self, spec) for spec in self.spec["containers"]]

    def names(self):
        """With the node's own resolver, a pod cannot look up Services."""
        hosts = "local-hosts" if self.spec["dnsPolicy"] == "Default" else "hosts"
        return {"/etc/hosts": str(self.node.folder / hosts), "/etc/resolv.conf": str(self.node.folder / "resolv.conf")}

    def run(self):
        policy, reported = self.spec["restartPolicy"], None
        while not self.is_deleted:
            if init := self._unfinished_init():
                init.step("Never" if policy == "Never" else "OnFailure")
                init.is_ready = init.exit_code() == 0
            else:
                for container in self.containers:
                    container.step(policy)
            if (status := self._status()) != reported:
                steps = {"metadata": {"uid": self.uid}, "status": status}
                self.node.api.call("PATCH", f"{self.path}/status", steps)
                reported = status
            time.sleep(0.2)
        for container in self.inits + self.containers:
            container.stop(min(self.spec["terminationGracePeriodSeconds"], LONGEST_GRACE))
        self.sandbox.close()
        self.node.api.call("DELETE", self.path, {"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}})

    def _unfinished_init(self):
        return next((init for init in self.inits if init.exit_code() != 0), None)

    def _phase(self):
        codes = [container.exit_code() for container in self.containers]
        if init := self._unfinished_init():
            return "Failed" if init.exit_code() else "Pending"
        if None not in codes:
            return "Failed" if any(codes) else "Succeeded"
        return "Running" if all(container.runs for container in self.containers) else "Pending"

    def _status(self):
        is_ready = all(container.is_ready for container in self.containers)
        conditions = {"PodScheduled": True, "Initialized": not self._unfinished_init()}
        conditions |= {"ContainersReady": is_ready, "Ready": is_ready}
        return {
            "phase": self._phase(),
            "conditions": [{"type": kind, "status": str(holds)} for kind, holds in conditions.items()],
            "hostIP": HOST,
            "podIP": self.sandbox.address,
            "startTime": self.started_at,
            "initContainerStatuses": [init.status() for init in self.inits],
            "containerStatuses": sorted((it.status() for it in self.containers), key=lambda status: status["name"]),
        }
