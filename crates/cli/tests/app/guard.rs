//! What a plan says, and which changes are refused because they may not be placed.

use serde_json::{Value, json};

use crate::world::{World, config};

const AUTOSCALER: &str = "\
======== Autoscaler status: 2026-12-25 10:00:00.000000 ========
Node status
---------------------------------------------------------------
Active:
 1 headgroup
Pending:
 (no pending nodes)
Recent failures:
 (no failures)

Resources
---------------------------------------------------------------
Usage:
 2.0/2.0 GPU

Demands:
 (no resource demands)
";

fn with_model(options: Value) -> Value {
    let mut config = config("chat");
    config["deployments"] = json!([options]);
    config["deployments"][0]["name"] = json!("Model");
    config
}

#[test]
fn an_autoscaler_of_unknown_limits_does_not_excuse_a_shortage() {
    let world = World::with_gpus(2).serving("chat", 1).actor("holder", "ALIVE");
    let server = World { status: AUTOSCALER.to_owned(), ..world }.start();
    let refused = server.change("set chat --num-gpus 2");
    refused.ends(1, "refused").finds(&["warning busy"]).says("--force").says(r#""code": "node-types""#);
    assert_eq!(server.world().writes, 0);
    server.change("restart chat").ends(0, "written");
    server.change("set chat --num-gpus 2 --force").ends(0, "written");
}

#[test]
fn a_refusal_gives_the_options_that_would_fit() {
    let mut world = World::with_gpus(4).serving("chat", 1).serving("other", 1).actor("holder", "ALIVE");
    world.node["accelerator_type:T4"] = json!(1);
    let server = world.start();
    for (refused, fitting) in [
        ("--num-gpus 8", "--num-gpus 2"),
        ("--num-gpus 3", "--num-gpus 2"),
        ("--num-cpus 15", "--num-cpus 14"),
        ("--replicas 5", "--replicas 2"),
        ("--replicas 3:4", "--replicas 2:4"),
        ("--accelerator-type A100", "--accelerator-type T4"),
    ] {
        let hint = format!("with `app set` that is `{fitting}`");
        server.change(&format!("set chat {refused}")).ends(1, "refused").says(&hint).says(r#""edits": []"#);
        server.app(&format!("set chat {fitting} --local-history")).ends(0, "planned");
    }
}

#[test]
fn another_accelerator_is_not_said_to_fit_while_other_work_holds_it() {
    let mut world = World::with_gpus(2).serving("chat", 1).actor("holder", "ALIVE");
    world.node["accelerator_type:T4"] = json!(1);
    let server = world.start();
    server.change("set chat --accelerator-type A100").says("ask for that (checked: it then fits)");
    server.change("set chat --accelerator-type A100 --num-gpus 2").says("though not in what is free now");
}

#[test]
fn a_serving_replica_is_not_stopped_to_wait_for_a_task() {
    let server = World::with_gpus(2).serving("chat", 1).gpu_task().start();
    server.change("set chat --num-gpus 2").ends(1, "refused").finds(&["warning busy"]);
}

#[test]
fn a_search_that_runs_out_needs_force() {
    let server = World::with_gpus(1).serving("chat", 1).start();
    let tiny = with_model(json!({"num_replicas": 60_000, "ray_actor_options": {"num_cpus": 0.0001}}));
    server.apply(&tiny, "").ends(1, "refused").finds(&["warning undecided"]);
    server.apply(&tiny, "--force").ends(0, "written");
}

#[test]
fn unknown_code_replaces_serving_replicas_only_by_force() {
    let server = World::with_gpus(1).serving("chat", 1).start();
    let mut other_code = config("chat");
    other_code["import_path"] = json!("larger:app");
    server.apply(&other_code, "").ends(1, "refused").finds(&["warning unchecked"]);
    other_code["deployments"] = json!([{"name": "Model", "ray_actor_options": {"num_gpus": 1}}]);
    server.apply(&other_code, "").ends(0, "written").says("application-code");
    // A new application stops nothing.
    let plan =
        server.run(&format!("apply - --local-history --address {}", server.url), config("new").to_string().as_bytes());
    plan.exits(0).says("Not checked What the code of models:app asks for");
}

#[test]
fn a_model_file_that_cannot_be_read_needs_force() {
    let server = World::with_gpus(1).start();
    let llm = json!({"name": "llm", "import_path": "ray.serve.llm:build_openai_app", "args": {"llm_configs": ["in-image.yaml"]}});
    server.apply(&llm, "").ends(1, "refused").finds(&["warning unchecked"]).says("in-image.yaml");
    server.apply(&llm, "--force").ends(0, "written");
    server.change("restart llm").ends(0, "written");
    server.change("set llm --arg llm_configs.0=larger.yaml").ends(1, "refused").says("larger.yaml");
}

#[test]
fn a_surge_needs_room_for_an_old_and_a_new_replica() {
    let surging = |gpus: u64, replicas: u64| {
        let mut world = World::with_gpus(gpus).serving("chat", replicas);
        world.serve["applications"]["chat"]["deployments"]["Model"]["deployment_config"]["max_surge_percent"] =
            json!(50);
        world.start()
    };
    surging(2, 2).change("restart chat").ends(1, "refused").finds(&["warning busy"]).says("max_surge_percent");
    surging(3, 2).change("restart chat").ends(0, "written").says("each serves until a new one runs");
    // Two new replicas fit, and the first does beside the old ones, but the second not beside the last old one.
    surging(4, 2).change("set chat --num-gpus 2").ends(1, "refused");
    surging(5, 2).change("set chat --num-gpus 2").ends(0, "written");
    // Nothing is replaced.
    surging(2, 2).change("set chat --replicas 1").ends(0, "written");
}

#[test]
fn a_replicas_gpu_is_not_given_up_to_work_that_waits_for_it() {
    let server = World::with_gpus(1).serving("chat", 1).actor("trainer", "PENDING_CREATION").start();
    server.change("restart chat").ends(1, "refused").finds(&["warning busy"]).says("trainer");
    server.apply(&with_model(json!({"user_config": {"a": 1}})), "").ends(0, "written");
    let own = World::with_gpus(1).serving("chat", 1).actor("SERVE_REPLICA::chat#Model#9", "PENDING_CREATION");
    own.start().change("restart chat").ends(0, "written");
}

#[test]
fn reachable_replicas_leave_the_other_applications_their_room() {
    let server = World::with_gpus(6).serving("chat", 1).serving("other", 4).start();
    server.change("set chat --replicas 1:8").ends(0, "written").says("chat/Model can reach 2 replicas");
}

#[test]
fn a_plan_says_which_replicas_restart_and_how_many_serve_meanwhile() {
    let server = World::with_gpus(8).serving("chat", 1).serving("other", 3).start();
    let plan = |arguments: &str| server.run(&format!("{arguments} --local-history --address {}", server.url), b"");
    plan("set chat --replicas 1:3").says("Model: its only replica restarts, and none serves until a new one is ready.");
    plan("set chat --replicas 2").says("Model: its only replica keeps running.");
    plan("restart other").says("Model: its 3 replicas restart, with at least 2 serving meanwhile.");
    plan("set other --replicas 1").says("Model: Serve scales its 3 replicas down to 1, and restarts none.");
    plan("stop other").says("Model: its 3 replicas stop.");
    let replicas = &server.change("restart chat").json["changes"][0]["replicas"][0];
    assert_eq!((&replicas["restart"], &replicas["serving_meanwhile"]), (&json!("yes"), &json!(0)));
}
