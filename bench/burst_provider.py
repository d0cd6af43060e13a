"""Gives Ray's own autoscaler the workers that `rayfit up` starts: one `ray start --block` each."""

from __future__ import annotations

import json
import os
import signal
import subprocess
from typing import Any

from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider

Json = dict[str, Any]


def ray_start(resources: Json, *more: str) -> list[str]:
    return [
        *("ray", "start", "--block", "--disable-usage-stats", "--node-ip-address=127.0.0.1", *more),
        *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),
        f"--num-cpus={int(resources.get('CPU', 0))}",
        f"--num-gpus={int(resources.get('GPU', 0))}",
        f"--object-store-memory={80 << 20}",
    ]


class Provider(FakeMultiNodeProvider):  # type: ignore[misc]
    def create_node_with_resources_and_labels(
        self, node_config: Json, tags: Json, count: int, resources: Json, labels: Json
    ) -> None:
        for _ in range(count):
            with self.lock:
                name = self._next_hex_node_id()
                own = {"RAY_CLOUD_INSTANCE_ID": name, "RAY_NODE_TYPE_NAME": tags["ray-user-node-type"]}
                own |= {"RAY_OVERRIDE_NODE_ID_FOR_TESTING": name, "RAY_OVERRIDE_LABELS": json.dumps(labels)}
                folder = f"--temp-dir={os.environ['RAY_TMPDIR']}/{name[-5:]}"
                command = ray_start(resources, f"--address={self._gcs_address}", folder)
                process = subprocess.Popen(
                    command, env=os.environ | own, stdout=subprocess.DEVNULL, start_new_session=True
                )
                started = {"ray-node-type": "worker", "ray-node-name": name, "ray-node-status": "up-to-date"}
                self._nodes[name] = {"tags": started | tags, "node": process}

    def _terminate_node(self, node: Json) -> None:
        os.killpg(node["node"].pid, signal.SIGKILL)
        node["node"].wait()
