"""A real GCS and real raylets. Only a cluster with a queue has the dashboard, and agents on its head."""

import contextlib
import itertools
import json
import os
import re

import ray
from ray._private.node import Node as RayNode
from ray.cluster_utils import Cluster
from ray.job_submission import JobSubmissionClient
from rig import SMALL_STORE, free_port, rayfit, wait_for, worker_ports

from .cases import Node
from .neighbours import Neighbour

ADDRESSES = (f"127.0.{1 + number // 250}.{1 + number % 250}" for number in itertools.count())


class Nodes:
    """Connects this process as one of the cluster's jobs."""

    def __init__(self, nodes, other_jobs, has_dashboard):
        self.other_jobs, self.has_dashboard = other_jobs, has_dashboard
        os.environ.update(QUICK_STARTS="1", RAY_IGNORE_UNHANDLED_ERRORS="1")
        # A worker that has been started is kept for the next task.
        os.environ.update(RAY_idle_worker_killing_time_threshold_ms="3600000")
        if not has_dashboard:
            RayNode.start_api_server = lambda *_, **__: None
        self.nodes, self.added, self.index_of = nodes, [], {}
        self.start()

    def start(self):
        self.cluster = Cluster()
        first, *others = self.nodes + self.added
        self.running = {first.address: self.launch(first)}
        if self.has_dashboard:
            self.connect_job_agent()
        self.running |= {each.address: self.launch(each) for each in others}
        self.address = self.cluster.address
        head = self.nodes[0].address
        self.neighbours = [Neighbour(self.address, head) for _ in range(self.other_jobs)]
        ray.init(address=self.address, _node_ip_address=head, log_to_driver=False, logging_level="error")
        ids = {each["NodeManagerAddress"]: each["NodeID"] for each in ray.nodes()}
        self.ids = [ids[each.address] for each in self.nodes]
        self.index_of |= {id: index for index, id in enumerate(self.ids)}

    def connect_job_agent(self):
        """Old Ray's agent hangs if its first job comes after other nodes have come and gone."""
        client = JobSubmissionClient(f"http://{self.cluster.head_node.webui_url}")

        def submit():
            # The dashboard gives up if the agent has not started within 10 s.
            with contextlib.suppress(RuntimeError):
                return client.submit_job(entrypoint="true")

        job = wait_for(submit)
        wait_for(lambda: client.get_job_status(job).is_terminal())

    def with_current_ids(self, code):
        """Nodes get new ids when the cluster is started again."""
        return re.sub("[0-9a-f]{56}", lambda old: self.ids[self.index_of[old[0]]], code)

    def stop(self):
        for neighbour in self.neighbours:
            neighbour.end()
        ray.shutdown()
        self.cluster.shutdown()

    @contextlib.contextmanager
    def grown(self, count, resources):
        self.added = [Node(next(ADDRESSES), resources, {}) for _ in range(count)]
        self.running |= {each.address: self.launch(each) for each in self.added}
        yield
        while self.added:
            self.cluster.remove_node(self.running[self.added.pop().address])
        wait_for(lambda: sum(each["Alive"] for each in ray.nodes()) == len(self.nodes))

    def launch(self, node):
        custom, has_dashboard = dict(node.resources), self.has_dashboard and node is self.nodes[0]
        os.environ["IDLE_AGENTS"] = "" if has_dashboard else "metrics runtime-env"
        first_port, last_port = worker_ports()
        return self.cluster.add_node(
            min_worker_port=first_port,
            max_worker_port=last_port,
            num_cpus=custom.pop("CPU", 0),
            num_gpus=custom.pop("GPU", 0),
            memory=custom.pop("memory", None),
            resources=custom,
            labels=node.labels or None,
            node_ip_address=node.address,
            object_store_memory=SMALL_STORE,
            include_dashboard=has_dashboard,
            dashboard_port=free_port(),
            dashboard_agent_listen_port=free_port(),
            include_log_monitor=False,
        )

    def ask(self, *command):
        result = rayfit(*command, "--address", self.address)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    def snapshot(self):
        return self.ask("snapshot", "-o", "-")["snapshot"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
