"""`autoscale` as KubeRay's sidecar, on a GCS that holds what earlier heads and autoscalers have left."""

import json
import re

import kuberay
import ray
from commands import Running
from ray.core.generated import autoscaler_pb2 as messages
from ray.experimental import internal_kv
from rig import Cluster, rayfit


def test_a_sidecar_waits_for_its_head_and_its_turn_and_clears_old_limits(tmp_path):
    head = {"CPU": 1, "env": {"RAY_CLOUD_INSTANCE_ID": "old-head", "RAY_NODE_TYPE_NAME": "headgroup"}}
    labels = {"ray.io/group": "headgroup", "ray.io/node-type": "head"}
    # The name and the address both differ from those of the GCS's head, as after a failover.
    pod = {"metadata": {"name": "new-head", "labels": labels}, "status": kuberay.RUNNING | {"podIP": "localhost"}}
    manifest = kuberay.manifest({"cpu": (0, 2, {"CPU": 1})}, 60)
    with (
        Cluster(head, env={"RAY_enable_autoscaler_v2": "1"}, head_arguments=lambda _: ["--no-monitor"]) as cluster,
        cluster.connected(),
        kuberay.api_server(tmp_path, manifest, pod) as kubeconfig,
    ):
        manifest["spec"]["headGroupSpec"]["rayStartParams"]["port"] = cluster.address.split(":")[1]
        old_type = messages.NodeGroupConfig(name="cpu", resources={"CPU": 1}, max_count=1)
        old_limits = messages.ClusterConfig(node_group_configs=[old_type]).SerializeToString()
        internal_kv._internal_kv_put("__autoscaler_cluster_config", old_limits, namespace="__autoscaler")
        limits = ray._private.state.state.get_max_resources_from_cluster_config
        assert limits() == {"CPU": 1}
        newer = json.dumps({"rayfit_autoscaler": 2, "leader": "other"}).encode()
        internal_kv._internal_kv_put("autoscaler", newer, namespace="rayfit")

        env = {"KUBECONFIG": kubeconfig, "RAY_CLUSTER_NAME": kuberay.NAME}
        with Running("rayfit", "autoscale", env=env) as first:
            first.until("does not list the head pod as its head yet")
            why = rayfit("why", "--cluster", kuberay.NAME, env=env)
            assert why.returncode == 3 and "does not list the head pod" in " ".join(why.stdout.split()), why

            pod["metadata"]["name"] = "old-head"
            first.until("cannot read")
            assert internal_kv._internal_kv_get("autoscaler", namespace="rayfit") == newer
            cluster.shell(re.search("python -c .*", first.out)[0])
            first.until("Scaling RayCluster")
            assert limits() is None

            with Running("rayfit", "autoscale", env=env) as second:
                second.until("Standing by, since another rayfit")
                first.process.terminate()
                assert first.status() == 0
                second.until("Scaling RayCluster")
                second.process.terminate()
                assert second.status() == 0
        assert limits() is None
