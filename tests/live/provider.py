"""A node provider for Ray's own autoscalers. It starts real nodes, except that one type fails and one never comes."""

import time

from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider
from ray.autoscaler.node_launch_exception import NodeLaunchException
from ray.autoscaler.tags import TAG_RAY_USER_NODE_TYPE

HEAD_ID = "f" * 51 + "00000"


def node_type(most, **resources):
    return {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}


def config(address):
    return {
        "cluster_name": "test",
        "max_workers": 8,
        "idle_timeout_minutes": 60,
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": node_type(0, CPU=1),
            "gpu": node_type(1, CPU=2, GPU=1),
            "sold-out": node_type(1, CPU=1, scarce=1),
            "slow": node_type(1, CPU=1, big=1),
        },
        "provider": {
            "type": "external",
            "module": "provider.Provider",
            "gcs_address": address,
            "head_node_id": HEAD_ID,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "auth": {},
        "docker": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{step}_commands": [] for step in ("initialization", "setup", "head_setup", "worker_setup")},
        **{f"{role}_start_ray_commands": [] for role in ("head", "worker")},
    }


class Provider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, node_config, tags, count, resources, labels):
        node_type = tags[TAG_RAY_USER_NODE_TYPE]
        if node_type == "sold-out":
            raise NodeLaunchException("InsufficientInstanceCapacity", "none left in this zone", None)
        if node_type == "slow":
            time.sleep(3600)
        resources = {**resources, "object_store_memory": 80 << 20}
        super().create_node_with_resources_and_labels(node_config, tags, count, resources, labels)
