//! Writes that would lose data or not last, and failures after a write.

use axum::http::StatusCode;
use serde_json::json;

use crate::world::{World, config};

fn chat() -> World {
    World::with_gpus(1).serving("chat", 1)
}

#[test]
fn a_write_through_the_dashboard_alone_needs_local_history() {
    let server = chat().start();
    server.app("stop chat --yes --force").ends(1, "refused").says("--local-history");
    assert_eq!(server.world().writes, 0);
    server.app("list").exits(0);
    let stopped = server.change("stop chat");
    let undo = stopped.ends(0, "written").json["changes"][0]["undo"].as_str().unwrap();
    server.run(&format!("{} --yes --no-wait", undo.strip_prefix("rayfit app ").unwrap()), b"").exits(0);
    assert_eq!(*server.world().config_of("chat"), config("chat"));
}

#[test]
fn a_file_that_changes_serves_own_options_is_refused() {
    let server = chat().start();
    let only_capacity = json!({"applications": [config("chat")], "target_capacity": 50});
    server.apply(&only_capacity, "").ends(1, "refused").says("target_capacity");
    let both = json!({"applications": [config("new")], "http_options": {"port": 80}});
    server.apply(&both, "").ends(1, "refused").says("http_options").says("--force");
    assert_eq!(server.world().writes, 0);
    server.apply(&both, "--force").ends(0, "written").says("Serve keeps its own http_options");
    server.apply(&json!({"applications": [config("third")], "http_options": {"port": 8000}}), "").ends(0, "written");
}

#[test]
fn a_write_that_the_operator_would_undo_is_refused() {
    let mut in_head_pod = chat().start();
    in_head_pod.variables = vec![
        ("RAY_USAGE_STATS_EXTRA_TAGS", "kuberay_crd=RayService"),
        ("RAY_CLUSTER_NAME", "llms-x7k2p"),
        ("RAY_CLUSTER_NAMESPACE", "prod"),
    ];
    in_head_pod.change("restart chat").ends(1, "refused").says("--service prod/llms");
    in_head_pod.change("restart chat --force").ends(0, "written");

    for (pod, status, outcome) in [("llms-x7k2p-head-b9c4d", 1, "refused"), ("my-train-head-b9c4d", 0, "written")] {
        let mut world = chat();
        world.serve["controller_info"] = json!({"node_instance_id": pod});
        world.start().change("restart chat").ends(status, outcome);
        // Serve on Ray 2.9 does not name its pod.
        World { pod: Some(pod), ..chat() }.start().change("restart chat").ends(status, outcome);
    }
}

#[test]
fn the_command_that_undoes_a_change_keeps_the_address_and_not_its_password() {
    let server = chat().start();
    let with_login = |login: &str| server.url.replace("://", &format!("://{login}@"));
    let stop = format!("stop chat --yes --no-wait --local-history --address {}", with_login("me:hunter2"));
    server.run(&stop, b"").exits(0).says(&with_login("USER:PASSWORD")).never_says("hunter2");
}

#[test]
fn a_key_that_serve_drops_is_named() {
    let mut misspelt = config("chat");
    misspelt["no_such_key"] = json!(1);
    chat().start().apply(&misspelt, "").says("Serve ignores no_such_key of chat");
}

#[test]
fn the_undo_command_survives_any_failure_after_the_write() {
    // The first read is the one that follows the write, and the second is the wait's.
    for (reads, status, timeout, cause) in [
        (0, StatusCode::BAD_GATEWAY, "10m", "502"),
        (1, StatusCode::UNAUTHORIZED, "10m", "needs a token"),
        (1, StatusCode::BAD_GATEWAY, "1s", "502"),
    ] {
        let server = World { breaks_after_write: Some((reads, status)), ..chat() }.start();
        let outcome = server.app(&format!("restart chat --yes --local-history --timeout {timeout}"));
        outcome.ends(3, "failed").says("The change to chat is written").says(cause).never_says("to arrive");
        assert!(outcome.json["changes"][0]["undo"].as_str().unwrap().starts_with("rayfit app rollback chat 1"));
    }
}

#[test]
fn the_undo_command_is_printed_before_the_wait() {
    let outcome = chat().start().app("restart chat --yes --local-history");
    outcome.ends(0, "done").says("Written. To undo: rayfit app rollback chat 1");
}

#[test]
fn a_file_that_is_not_valid_text_is_not_deployed() {
    let server = chat().start();
    let file = b"# \xff\nname: new\nimport_path: models:app\nargs: {city: caf\xc3\xa9}\n";
    server.run(&format!("apply - --yes --local-history --address {}", server.url), file).exits(2).says("UTF-8");
    assert_eq!(server.world().writes, 0);
}
