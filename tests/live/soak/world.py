"""A head with Redis, workers that KubeRay's operator asks for, rayfit's server and its autoscaler."""

import contextlib
import random
import time

import kuberay
import psutil
from apiserver import Kubernetes
from commands import Running
from outages import QUICK_DEATHS, Part, redis
from queueing import Queue
from rig import Cluster

TYPES = {"small": (0, 2, {"CPU": 1, "GPU": 1}), "large": (0, 2, {"CPU": 2, "GPU": 2})}
IDLE_SECONDS = 15
ENV = {"RAY_enable_autoscaler_v2": "1", "RAY_gcs_rpc_server_reconnect_timeout_s": "600", "QUICK_STARTS": "1"}


class World(contextlib.ExitStack):
    def start(self, folder):
        enter = self.enter_context
        head = {"RAY_CLOUD_INSTANCE_ID": "head", "RAY_NODE_TYPE_NAME": "headgroup", "RAY_REDIS_ADDRESS": enter(redis())}
        options = {"dashboard": True, "env": ENV | QUICK_DEATHS, "head_arguments": lambda _: ["--no-monitor"]}
        self.cluster = enter(Cluster({"env": head}, **options))
        self.cluster.env["IDLE_AGENTS"] = "metrics"
        # It would end the whole node with its first child.
        self.cluster.nodes[0].suspend()
        self.parts = {name: Part(self.cluster.nodes[0], name) for name in ("gcs_server", "dashboard.py")}
        self.kubernetes = enter(Kubernetes(folder).running())
        operator = kuberay.Operator(self.kubernetes)
        manifest = kuberay.manifest(TYPES, IDLE_SECONDS, {"small": 1, "large": 1.8})
        self.kubernetes.call("POST", kuberay.RESOURCE.rsplit("/", 1)[0], manifest)
        self.workers = enter(kuberay.Workers(operator, self.cluster, TYPES).running())
        self.logs = []
        self.start_autoscaler()
        self.autoscaler.until("Scaling RayCluster")
        self.queue = enter(Queue(self.cluster.address, folder))

    def start_autoscaler(self):
        flags = "--cluster", kuberay.NAME, "--address", self.cluster.address, "--join-timeout", "90s"
        env = {"KUBECONFIG": str(self.kubernetes.config)}
        self.autoscaler = self.enter_context(Running("rayfit", "autoscale", *flags, env=env))
        self.logs.append(self.autoscaler)

    def processes(self):
        return {"server": self.queue.server.process, "autoscaler": self.autoscaler.process}

    def kill(self, victim, down_for):
        """Kills one part, and starts it again unless it is a node."""
        if victim == "node":
            running = [node for node in list(self.workers.nodes.values()) if node.poll() is None]
            return running and Cluster.kill(random.choice(running))
        if victim in self.parts:
            self.parts[victim].kill()
        else:
            assert self.processes()[victim].poll() is None, f"the {victim} has ended by itself"
            Cluster.kill(psutil.Process(self.processes()[victim].pid))
        time.sleep(down_for)
        restart = {"server": self.queue.start, "autoscaler": self.start_autoscaler}
        self.parts[victim].start() if victim in self.parts else restart[victim]()
