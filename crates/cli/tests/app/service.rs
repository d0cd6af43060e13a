//! Changes to a RayService.

use serde_json::{Value, json};

use crate::world::{Outcome, Server, World, config};

/// A head, and a group of nodes with one GPU each.
fn spec(max: u64) -> Value {
    let template = |limits: Value| json!({"spec": {"containers": [{"name": "ray", "resources": {"limits": limits}}]}});
    let gpu = template(json!({"cpu": 8, "memory": "8Gi", "nvidia.com/gpu": 1}));
    json!({
        "enableInTreeAutoscaling": true,
        "headGroupSpec": {"rayStartParams": {}, "template": template(json!({"cpu": 1, "memory": "8Gi"}))},
        "workerGroupSpecs": [{"groupName": "gpu", "rayStartParams": {}, "maxReplicas": max, "template": gpu}],
    })
}

fn chat() -> Value {
    let mut chat = config("chat");
    chat["deployments"] = json!([{"name": "Model", "num_replicas": 1, "ray_actor_options": {"num_gpus": 1}}]);
    chat
}

/// The limits are those of the RayService and of its RayCluster.
fn world(applications: &[Value], written: u64, running: Option<u64>) -> World {
    let status = json!({"status": "RUNNING", "serveDeploymentStatuses": {"Model": {"status": "HEALTHY"}}});
    let statuses: Value = applications.iter().map(|each| (each["name"].as_str().unwrap(), status.clone())).collect();
    let service = json!({
        "apiVersion": "ray.io/v1",
        "kind": "RayService",
        "metadata": {"name": "llms"},
        "spec": {"serveConfigV2": json!({"applications": applications}).to_string(), "rayClusterConfig": spec(written)},
        "status": {"activeServiceStatus": {"rayClusterName": "llms-x7k2p", "applicationStatuses": statuses}},
    });
    let ray_cluster = running.map(|max| json!({"metadata": {"name": "llms-x7k2p"}, "spec": spec(max)}));
    World { service, ray_cluster, ..World::with_gpus(1) }
}

fn change(server: &Server, arguments: &str) -> Outcome {
    server.run(&format!("{arguments} --service llms --json --yes --no-wait"), b"")
}

#[test]
fn the_running_clusters_limits_hold_and_a_difference_is_reported() {
    let raised_in_service = world(&[chat()], 4, Some(1)).start();
    let difference = "group gpu has maxReplicas 4 in the RayService and 1 in RayCluster llms-x7k2p";
    change(&raised_in_service, "set chat --replicas 3")
        .ends(1, "refused")
        .finds(&["error scale-limit"])
        .says(difference);
    change(&raised_in_service, "set chat --replicas 3 --context test")
        .says("kubectl --context test patch")
        .says("$(kubectl --context test get");
    raised_in_service.run("list --service llms", b"").says(difference);
    let raised_in_cluster = world(&[chat()], 1, Some(4)).start();
    change(&raised_in_cluster, "set chat --replicas 3").ends(0, "written").says("maxReplicas 1 in the RayService");
    change(&world(&[chat()], 4, Some(4)).start(), "set chat --replicas 3").never_says("in the RayService and");
}

#[test]
fn limits_that_cannot_be_read_refuse_only_a_change_that_depends_on_them() {
    let server = world(&[chat()], 4, None).start();
    change(&server, "set chat --replicas 3").ends(1, "refused").finds(&["warning unchecked"]).says("rayclusters");
    change(&server, "restart chat").ends(0, "written");
    change(&server, "stop chat").ends(0, "written");
}

#[test]
fn what_the_manifest_does_not_show_stops_no_serving_replica() {
    let alone = world(&[chat()], 4, Some(4)).start();
    change(&alone, "set chat --accelerator-type H100").ends(1, "refused");
    let beside_code = world(&[chat(), config("other")], 4, Some(4)).start();
    change(&beside_code, "set chat --num-cpus 2")
        .ends(1, "refused")
        .finds(&["warning unchecked"])
        .says("code of other");
    change(&beside_code, "set chat --env MODE=fast").ends(0, "written");
}

#[test]
fn serving_replicas_are_not_replaced_by_larger_ones_while_ray_cannot_be_asked_for_a_moment() {
    let server = World { failing_path: Some("/pods"), ..world(&[chat()], 4, Some(4)) }.start();
    change(&server, "set chat --num-cpus 2").ends(1, "refused").finds(&["warning unchecked"]).says("what is free");
    change(&server, "restart chat").ends(0, "written").says("work outside Serve is not counted");
}

#[test]
fn pods_that_cannot_be_listed_are_not_taken_for_a_missing_head() {
    let server = world(&[chat()], 4, Some(4)).start();
    let outcome = server.run_any("check --bundles {CPU:1} --service llms", b"");
    outcome.exits(3).says("the pods could not be listed").never_says("no head pod");
}

#[test]
fn a_surge_needs_room_in_the_groups() {
    let mut surging = chat();
    surging["deployments"][0]["max_surge_percent"] = json!(100);
    let restart = |max: u64| change(&world(&[surging.clone()], max, Some(max)).start(), "restart chat");
    restart(1).ends(1, "refused").finds(&["warning scale-limit"]).says("max_surge_percent");
    restart(2).ends(0, "written");
}

#[test]
fn with_an_address_the_work_outside_serve_counts_too() {
    let mut two_replicas = chat();
    two_replicas["deployments"][0]["num_replicas"] = json!(2);
    // The head has a GPU, and an actor holds it.
    let apply = |max: u64| {
        let mut world = world(&[], max, Some(max)).actor("holder", "ALIVE");
        world.ray_cluster.as_mut().unwrap()["spec"]["headGroupSpec"]["rayStartParams"]["num-gpus"] = json!("1");
        let server = world.start();
        let arguments = format!("apply - --service llms --json --yes --no-wait --address {}", server.url);
        server.run(&arguments, two_replicas.to_string().as_bytes())
    };
    apply(1).ends(1, "refused").finds(&["warning scale-limit"]);
    apply(2).ends(0, "written");
}

#[test]
fn a_dashboard_of_another_cluster_is_refused_even_where_pods_may_not_be_listed() {
    let server = world(&[chat()], 4, Some(4)).serving("chat", 1).start();
    let restart = || change(&server, &format!("restart chat --address {}", server.url));
    let head_at = |address: &str| {
        let head = json!({"podName": "llms-head", "podIP": address});
        server.world().ray_cluster.as_mut().unwrap()["status"] = json!({"head": head});
    };

    head_at("10.0.0.2");
    for pod in [Some("other-head"), None] {
        server.world().pod = pod;
        restart().exits(2).says("is not llms-x7k2p");
        server.command("why --service llms").exits(2).says("is not llms-x7k2p");
    }
    server.world().is_node_new = true;
    restart().exits(3).says("does not know the node yet");
    server.world().is_node_new = false;
    server.world().failing_path = Some("aaaa");
    restart().exits(3);
    assert_eq!(server.world().writes, 0);

    // The node's page is not needed where the addresses agree.
    head_at("10.0.0.1");
    restart().ends(0, "written");
    // A head may advertise another address than its pod's.
    head_at("10.0.0.2");
    server.world().failing_path = None;
    server.world().pod = Some("llms-head");
    restart().ends(0, "written");
}

#[test]
fn a_change_that_the_operator_does_not_pass_on_is_not_reported_as_running() {
    let mut suspended = world(&[chat()], 4, Some(4));
    suspended.service["status"]["conditions"] =
        json!([{"type": "Suspended", "status": "True", "message": "its words"}]);
    let outcome = suspended.start().run("restart chat --service llms --json --yes", b"");
    outcome.ends(1, "failed").says("does not pass it on: its words").says("rayfit app rollback chat 1");
}

#[test]
fn forget_empties_the_secret() {
    let server = world(&[chat()], 4, Some(4)).start();
    change(&server, "set chat --env KEY=hunter2").ends(0, "written");
    server.run("forget chat --yes --service llms --json", b"").ends(0, "done");
    server.run("history chat --service llms", b"").says("chat has 0 saved revisions");
}
