"""A real GCS and real raylets, without the dashboard and the agents."""

import json
import os

import ray
from ray._private import node
from ray.cluster_utils import Cluster
from rig import SMALL_STORE, rayfit, wait_for


class Nodes:
    """Connects this process as the cluster's one job."""

    def __init__(self, nodes):
        os.environ["IDLE_AGENTS"] = "metrics runtime-env"
        node.Node.start_api_server = lambda *_, **__: None
        # A worker that has been started is kept for the next task.
        os.environ["RAY_idle_worker_killing_time_threshold_ms"] = "3600000"
        os.environ["RAY_IGNORE_UNHANDLED_ERRORS"] = "1"
        self.cluster = Cluster()
        for each in nodes:
            self.add(each.address, each.resources, each.labels)
        self.address = self.cluster.address
        ray.init(address=self.address, _node_ip_address=nodes[0].address, log_to_driver=False, logging_level="error")
        ids = {each["NodeManagerAddress"]: each["NodeID"] for each in ray.nodes()}
        self.ids = [ids[each.address] for each in nodes]

    def add(self, address, resources, labels=None):
        custom = dict(resources)
        return self.cluster.add_node(
            num_cpus=custom.pop("CPU", 0),
            num_gpus=custom.pop("GPU", 0),
            memory=custom.pop("memory", None),
            resources=custom,
            labels=labels or None,
            node_ip_address=address,
            object_store_memory=SMALL_STORE,
            include_dashboard=False,
            include_log_monitor=False,
        )

    def remove(self, added):
        for each in added:
            self.cluster.remove_node(each)
        wait_for(lambda: sum(each["Alive"] for each in ray.nodes()) == len(self.ids))

    def ask(self, *command):
        result = rayfit(*command, "--address", self.address)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    def snapshot(self):
        return self.ask("snapshot", "-o", "-")["snapshot"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        ray.shutdown()
        self.cluster.shutdown()
