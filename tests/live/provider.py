"""A node provider for Ray's own autoscalers. It starts real nodes, except that one type fails and one never comes."""

import time

from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider
from ray.autoscaler.node_launch_exception import NodeLaunchException
from ray.autoscaler.tags import TAG_RAY_USER_NODE_TYPE


class Provider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, node_config, tags, count, resources, labels):
        node_type = tags[TAG_RAY_USER_NODE_TYPE]
        if node_type == "sold-out":
            raise NodeLaunchException("InsufficientInstanceCapacity", "none left in this zone", None)
        if node_type == "slow":
            time.sleep(3600)
        resources = {**resources, "object_store_memory": 80 << 20}
        super().create_node_with_resources_and_labels(node_config, tags, count, resources, labels)
