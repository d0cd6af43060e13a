"""`check --address` against what Serve then does."""

import json
import os
import subprocess

import pytest
import serving
import work
from rig import TWO_NODES, Cluster, rayfit, verdict, wait_for

NO_CPU = {"num_cpus": 0}
# Each with its cause, and the replicas that can start.
CASES = {
    "plain": ({"ray_actor_options": {"num_cpus": 0.5, "accelerator_type": "T4"}}, None, 1),
    "wide": ({"ray_actor_options": {"num_cpus": 0, "resources": {"disk": 1}}}, None, 1),
    "packed": (
        {
            "ray_actor_options": {"num_cpus": 1},
            "placement_group_bundles": [{"CPU": 1}, {"CPU": 2, "trainer": 1}],
            "placement_group_strategy": "STRICT_PACK",
        },
        None,
        1,
    ),
    "large": ({"ray_actor_options": {"num_cpus": 5}}, "exceeds-node", 0),
    "a100": ({"ray_actor_options": {**NO_CPU, "accelerator_type": "A100"}}, "wrong-accelerator", 0),
    "shares": ({"num_replicas": 4, "ray_actor_options": {**NO_CPU, "num_gpus": 0.6}}, "fractional-split", 3),
    "capped": ({"num_replicas": 3, "max_replicas_per_node": 1, "ray_actor_options": NO_CPU}, "replica-cap", 2),
    "spread": (
        {
            "ray_actor_options": NO_CPU,
            "placement_group_bundles": [{"CPU": 0.1}] * 3,
            "placement_group_strategy": "STRICT_SPREAD",
        },
        "too-few-nodes",
        0,
    ),
}


class Checked:
    def __init__(self, address, config):
        result = rayfit("check", "-", "--json", "--address", address, stdin=json.dumps(config))
        assert result.returncode in (0, 1), result.stderr
        self.findings = json.loads(result.stdout)["findings"]


def test_check_predicts_which_applications_start():
    config = serving.config(**{name: options for name, (options, _, _) in CASES.items()})
    with Cluster(TWO_NODES[0], {**TWO_NODES[1], "disk": 1}, dashboard=True, env=serving.IMPATIENT) as cluster:
        for address in (cluster.address, cluster.dashboard):
            found = {finding["workloads"][0]: finding for finding in Checked(address, config).findings}
            assert {name: finding["code"] for name, finding in found.items()} == {
                f"{name}/Model": code for name, (_, code, _) in CASES.items() if code
            }
            assert "only 3 of the 4" in found["shares/Model"]["summary"]
            assert "only 2 of the 3" in found["capped/Model"]["summary"]

        def as_predicted(name, deployment):
            _, code, replicas = CASES[name]
            has_settled = "to be scheduled" in deployment["message"] if code else deployment["status"] == "HEALTHY"
            return has_settled and len(serving.running(deployment)) == replicas

        serving.deploy(cluster, config)
        wait_for(
            lambda: sum(as_predicted(*each) for each in serving.deployments(cluster).items()) == len(CASES),
            lambda: serving.deployments(cluster),
        )

        # The trainer and the disk are now held by the applications' own replicas, which new versions would replace.
        again = serving.config(packed=CASES["packed"][0], wide=CASES["wide"][0])
        assert Checked(cluster.address, again).findings == []
        assert verdict(Checked(cluster.address, serving.config(other=CASES["packed"][0]))) == ["note busy"]

        clash = serving.config(a={}, b={})
        for application in clash["applications"]:
            del application["route_prefix"]
        assert verdict(Checked(cluster.address, clash)) == ["error invalid-config"]
        assert serving.call(cluster, "PUT", clash).status_code == 400


@pytest.mark.any_ray
@pytest.mark.smoke
def test_check_counts_what_already_runs(cluster):
    config = serving.config(app={"ray_actor_options": {"num_gpus": 2}})
    assert Checked(cluster.address, config).findings == []
    holder = work.running(num_gpus=1, resources={"trainer": 1})
    wait_for(lambda: verdict(Checked(cluster.address, config)) == ["warning fragmented"])
    del holder


def test_check_refuses_the_selectors_that_ray_refuses():
    from ray.util.placement_group import validate_placement_group

    model = "ray.io/accelerator-type"
    expressions = ["", "a", "!a", "!!a", "!", "a b", "a_", "a" * 63, "a" * 64, "in", "in()", "(a)", "in(a,b)"]
    expressions += ["!in(a, b)", "in(a,  b)", "in(a ,b)", "in( a)", "!in (a)", "IN(a)", "in(a,)", "in(a"]
    keys = ["a.b/c", "/c", "a/b/c", "a..b/c", "a_/c", "a/", "-a", "a b"]
    selectors = [[{"zone": expression}] for expression in expressions] + [[{key: "a"}] for key in keys]
    selectors += [[{model: "GB200"}, other] for other in ({}, {model: "GB200"}, {model: "GB300"})]
    selectors += [[{model: "in(GB200)"}, {}]]
    for selector in selectors:
        bundles = [{"CPU": 1}] * len(selector)
        try:
            validate_placement_group(bundles, bundle_label_selector=selector)
            is_refused = False
        except ValueError:
            is_refused = True
        config = serving.config(
            app={"placement_group_bundles": bundles, "placement_group_bundle_label_selector": selector}
        )
        findings = json.loads(rayfit("check", "-", "--json", stdin=json.dumps(config)).stdout)["findings"]
        assert any(finding["code"] == "invalid-config" for finding in findings) == is_refused, selector


@pytest.mark.kubernetes
def test_the_patch_for_a_rayservice_changes_its_own_rayclusters(tmp_path):
    import kuberay
    from apiserver import RAY, Kubernetes

    cluster = kuberay.manifest({"cpu": (0, 2, {"CPU": 1}), "gpu": (0, 2, {"CPU": 1, "GPU": 1})}, 60)
    config = serving.config(app={"num_replicas": 4, "ray_actor_options": {"num_gpus": 1}})
    service = {"apiVersion": "ray.io/v1", "kind": "RayService", "metadata": {"name": "llms", "namespace": "default"}}
    service["spec"] = {"serveConfigV2": json.dumps(config), "rayClusterConfig": cluster["spec"]}
    (finding,) = json.loads(rayfit("check", "-", "--json", stdin=json.dumps(service)).stdout)["findings"]
    (command,) = (fix["command"] for fix in finding["fixes"] if "command" in fix)

    with Kubernetes(tmp_path).running() as kubernetes:
        kubernetes.define("RayCluster")
        for name, owner in {"llms-active": "llms", "llms-pending": "llms", "other-active": "other"}.items():
            labels = {"ray.io/originated-from-crd": "RayService", "ray.io/originated-from-cr-name": owner}
            kubernetes.call("POST", f"{RAY}/rayclusters", cluster | {"metadata": {"name": name, "labels": labels}})
        env = {"KUBECONFIG": kubernetes.config, "HOME": tmp_path, "PATH": f"{kubernetes.programs}:{os.environ['PATH']}"}
        subprocess.run(command, shell=True, check=True, env=env)
        limits = {
            each["metadata"]["name"]: [group["maxReplicas"] for group in each["spec"]["workerGroupSpecs"]]
            for each in kubernetes.call("GET", f"{RAY}/rayclusters")["items"]
        }
    assert limits == {"llms-active": [2, 4], "llms-pending": [2, 4], "other-active": [2, 2]}
