"""Telling a cluster's own dashboard from another's."""

import kuberay
import pytest
from ray.experimental import internal_kv
from rig import Cluster, rayfit, wait_for

pytestmark = pytest.mark.any_ray


def test_another_clusters_dashboard_at_the_gcss_host_is_refused(two_nodes):
    with Cluster({"CPU": 1}) as other, other.connected():
        # As after two port-forwards: the port that this GCS names leads to the first cluster's dashboard.
        internal_kv._internal_kv_put("dashboard", two_nodes.dashboard.removeprefix("http://"), namespace="dashboard")
        result = rayfit("app", "stop", "any", "--yes", "--address", other.address)
    assert result.returncode == 1 and "belongs to another cluster" in result.stderr


def test_an_address_must_lead_to_the_named_rayclusters_head_pod(two_nodes, tmp_path):
    labels = {"ray.io/group": "headgroup", "ray.io/node-type": "head"}
    # Ray's head advertises another address than this, so only the pod's name can tell.
    pod = {"metadata": {"name": "its-head", "labels": labels}, "status": kuberay.RUNNING | {"podIP": "10.0.0.9"}}
    with (
        Cluster({"CPU": 1, "env": {"RAY_CLOUD_INSTANCE_ID": "its-head"}}, dashboard=True) as own,
        kuberay.api_server(tmp_path, kuberay.manifest({}, 60), pod) as kubeconfig,
    ):

        def verdicts(cluster):
            commands = ["why", "--timeout=100s"], ["reclaim", "--timeout=100s"], ["app", "list"]
            results = [
                rayfit(*command, "--cluster", kuberay.NAME, "--address", at, env={"KUBECONFIG": kubeconfig})
                for command in commands
                for at in (cluster.address, cluster.dashboard)
            ]
            print(*(result.stderr for result in results))
            return {(result.returncode, "is not demo" in result.stderr) for result in results}

        # A new dashboard takes a moment to hear of its head.
        wait_for(lambda: verdicts(own) == {(0, False)})
        # This one does not run on Kubernetes, like a laptop's own Ray that holds the port.
        assert verdicts(two_nodes) == {(2, True)}
        pod["metadata"]["name"] = "another-head"
        assert verdicts(own) == {(2, True)}
