import json
import os

import pytest
import ray
from provider import HEAD_ID, config
from ray.autoscaler.sdk import request_resources
from ray.util.placement_group import placement_group
from rig import Cluster, rayfit, verdict, wait_for
from work import actor, nap, running


def planned(cluster, *arguments):
    return json.loads(rayfit("plan", "--json", "--address", cluster.address, *arguments).stdout)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_rays_own_autoscalers(version, tmp_path):
    env = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": str(int(version == "v2"))}
    if version == "v2":
        env |= {"RAY_CLOUD_INSTANCE_ID": HEAD_ID, "RAY_NODE_TYPE_NAME": "ray.head.default"}

    def head_arguments(address):
        (tmp_path / "cluster.yaml").write_text(json.dumps(config(address)))
        return [f"--autoscaling-config={tmp_path / 'cluster.yaml'}"]

    with Cluster({"CPU": 1}, env=env, head_arguments=head_arguments) as cluster, cluster.driver():
        cluster.until(lambda report: "node-types" in report.gaps)
        # There is no GPU yet, and that must not be called an error while one can be added.
        first = actor(num_gpus=1)
        answer = first.ping.remote()
        while not ray.wait([answer], timeout=0.2)[0]:
            report = cluster.why()
            assert not any(line.startswith("error") for line in verdict(report)), report.json

        second = actor(num_gpus=1)
        report = cluster.expect("warning busy", "warning scale-limit")
        assert "gpu" in report["scale-limit"]["summary"]
        assert "node-types" in report.gaps
        ray.kill(second)

        # The limit is not published, so the plan meets the floor with another node like the one that runs.
        request_resources(bundles=[{"GPU": 1}] * 2)
        wait_for(lambda: planned(cluster)["launch"] == {"gpu": 1} and not cluster.why().findings)
        request_resources(bundles=[])
        wait_for(lambda: not planned(cluster)["launch"])

        _sold_out = actor(resources={"scarce": 1})
        report = cluster.until(lambda report: report.codes == {"launch-failure"} and report.findings[0]["count"])
        assert "sold-out" in report["launch-failure"]["summary"]
        # Autoscaler v2 drops the reason before it reports.
        assert ("none left in this zone" in report["launch-failure"]["summary"]) == (version == "v1")
        ray.kill(_sold_out)

        _slow = actor(resources={"big": 1})
        report = cluster.until(lambda report: "node-starting" in report.codes)
        assert "1 x slow" in report["node-starting"]["summary"]


def test_rays_autoscaler_knows_only_the_labels_that_a_type_states(tmp_path):
    import grpc
    from ray.core.generated import autoscaler_pb2 as messages
    from ray.core.generated.autoscaler_pb2_grpc import AutoscalerStateServiceStub

    env = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "1"}
    env |= {"RAY_CLOUD_INSTANCE_ID": HEAD_ID, "RAY_NODE_TYPE_NAME": "ray.head.default"}
    path = tmp_path / "cluster.yaml"

    def head_arguments(address):
        labelled = config(address)
        labelled["available_node_types"]["gpu"]["labels"] = {"pool": "a"}
        path.write_text(json.dumps(labelled))
        return [f"--autoscaling-config={path}"]

    def checked(options):
        deployment = {"name": "Model", "ray_actor_options": options}
        serve = {"applications": [{"import_path": "main:app", "deployments": [deployment]}]}
        report = json.loads(rayfit("check", "--json", path, "-", stdin=json.dumps(serve)).stdout)
        return [finding["code"] for finding in report["findings"]]

    with Cluster({"CPU": 1}, env=env, head_arguments=head_arguments) as cluster, cluster.driver():
        service = AutoscalerStateServiceStub(grpc.insecure_channel(cluster.address))
        token = [("authorization", f"Bearer {os.environ['RAY_AUTH_TOKEN']}")]

        def refused():
            status = service.GetClusterStatus(messages.GetClusterStatusRequest(), metadata=token)
            return status.autoscaling_state.infeasible_resource_requests

        by_group = {"num_gpus": 1, "label_selector": {"ray.io/node-group": "gpu"}}
        assert checked(by_group) == ["config-mismatch"]
        waiting = actor(**by_group)
        wait_for(refused)
        ray.kill(waiting)

        by_stated_label = {"num_gpus": 1, "label_selector": {"pool": "a"}}
        assert checked(by_stated_label) == []
        assert ray.get(actor(**by_stated_label).ping.remote(), timeout=90) == "pong"


def test_published_node_types_and_limits():
    import grpc
    from ray.core.generated import autoscaler_pb2 as messages
    from ray.core.generated.autoscaler_pb2_grpc import AutoscalerStateServiceStub

    env = {"RAY_enable_autoscaler_v2": "1"}
    with Cluster({"CPU": 1}, env=env, head_arguments=lambda _: ["--no-monitor"]) as cluster, cluster.driver():
        gpu = messages.NodeGroupConfig(name="gpu", resources={"CPU": 4, "GPU": 1}, max_count=2)
        AutoscalerStateServiceStub(grpc.insecure_channel(cluster.address)).ReportClusterConfig(
            messages.ReportClusterConfigRequest(cluster_config=messages.ClusterConfig(node_group_configs=[gpu])),
            metadata=[("authorization", f"Bearer {os.environ['RAY_AUTH_TOKEN']}")],
        )
        _waiting = [placement_group([{"GPU": 1}] * 3), nap.options(num_gpus=1).remote(), actor(num_gpus=2)]
        report = cluster.expect("error scale-limit", "note node-starting", "error exceeds-node")
        assert "gpu at 2" in report["scale-limit"]["summary"]
        (raised,) = report.fix("scale-limit", "launch")["nodes"]
        assert (raised["node_type"], raised["replicas"], raised["is_over_limit"]) == ("gpu", 3, True)
        plan = planned(cluster, "--price", "gpu=3")
        assert (plan["launch"], plan["cost"], plan["unplaced"]) == ({"gpu": 1}, 3, 4)


def test_the_monitor_of_a_fixed_cluster_is_no_autoscaler():
    with Cluster({"CPU": 1}, dashboard=True, env={"RAY_enable_autoscaler_v2": "1"}) as cluster, cluster.driver():
        _work = [running(num_cpus=1), actor(num_cpus=1), placement_group([{"CPU": 1}] * 2, strategy="STRICT_SPREAD")]
        cluster.expect("warning busy", "error too-few-nodes", address=cluster.dashboard)
        assert not cluster.expect("warning busy", "error too-few-nodes").gaps
