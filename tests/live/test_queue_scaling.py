"""Jobs that wait in the queue make the cluster grow."""

import json

import pytest
from commands import Running
from provider import HEAD_ID, config
from queueing import Queue
from rig import Cluster, free_port


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_under_rays_own_autoscalers(version, tmp_path):
    env = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": str(int(version == "v2"))}
    if version == "v2":
        env |= {"RAY_CLOUD_INSTANCE_ID": HEAD_ID, "RAY_NODE_TYPE_NAME": "ray.head.default"}

    def head_arguments(address):
        (tmp_path / "cluster.yaml").write_text(json.dumps(config(address)))
        return [f"--autoscaling-config={tmp_path / 'cluster.yaml'}"]

    with Cluster({"CPU": 1}, dashboard=True, env=env, head_arguments=head_arguments) as cluster:
        cluster.until(lambda report: "node-types" in report.gaps)
        with Queue(cluster.address, tmp_path) as queue:
            # Ray publishes no node types, so it cannot be known that the first will never be served.
            queue.submit("too-large", "{GPU:8}")
            queue.submit("served", "{GPU:1}")
            assert queue.finish("served") == [1]
            queue.until_waits("too-large", "needs-nodes")


def test_under_rayfits_autoscaler(tmp_path):
    kinds = {"head": {"resources": {"CPU": 1}}, "gpu": {"max_workers": 2, "resources": {"CPU": 1, "GPU": 1}}}
    cluster = {"cluster_name": "test", "provider": {"type": "aws"}, "head_node_type": "head", "max_workers": 2}
    (tmp_path / "cluster.yaml").write_text(json.dumps(cluster | {"available_node_types": kinds}))
    port = free_port()
    ports = ["--port", port, "--dashboard-port", free_port(), "--client-port", free_port()]
    with Running("rayfit", "up", tmp_path / "cluster.yaml", *ports) as up:
        up.until("Ray is ready")
        with Queue(f"127.0.0.1:{port}", tmp_path) as queue:
            queue.submit("first", "{GPU:1}")
            queue.until_runs("first")
            queue.submit("second", "{GPU:1}")
            queue.until_runs("second")
            with pytest.raises(RuntimeError, match="exceeds-node"):
                queue.submit("too-large", "{GPU:2}")
            assert queue.finish("first", "second") == [1, 1]
