//! A dashboard that leaves something out. What it does not show is never taken to be absent.

use serde_json::json;

use crate::world::{World, config};

#[test]
fn nothing_is_written_while_the_dashboard_does_not_find_serves_controller() {
    let server = World::with_gpus(4).serving("chat", 1).actor("SERVE_CONTROLLER_ACTOR", "ALIVE").start();
    let shown = std::mem::replace(&mut server.world().serve, json!({"applications": {}}));
    server.apply(&config("new"), "--force").exits(3).says("did not find Serve's controller");
    server.app("list").exits(3);
    server.command("status").says("did not find Serve's controller");
    assert_eq!(server.world().writes, 0);

    server.world().serve = shown;
    server.apply(&config("new"), "--force").ends(0, "written");
    assert_eq!(*server.world().config_of("chat"), config("chat"));
}

#[test]
fn an_empty_answer_just_before_the_write_deletes_no_neighbour() {
    let mut world = World::with_gpus(4).serving("chat", 1);
    world.next_replies = [world.serve.clone(), json!({"applications": {}})].into();
    let server = world.start();
    server.apply(&config("new"), "--force").ends(0, "written");
    assert_eq!(*server.world().config_of("chat"), config("chat"));
}

#[test]
fn an_empty_answer_just_after_the_first_write_is_not_blamed_on_another_writer() {
    let mut world = World::with_gpus(4);
    world.next_replies = vec![json!({"applications": {}}); 3].into();
    let server = world.start();
    server.apply(&config("new"), "--force").says("did not find Serve's controller").never_says("another writer");
    assert_eq!(*server.world().config_of("new"), config("new"));
}

#[test]
fn a_serve_that_is_shut_down_ends_the_wait() {
    let world = World::with_gpus(4).serving("chat", 1).actor("SERVE_CONTROLLER_ACTOR", "ALIVE");
    let server = World { shuts_down_after_write: true, ..world }.start();
    server.app("stop chat --yes --local-history --timeout 1m").ends(0, "done");
}

#[test]
fn a_failed_call_for_the_autoscalers_status_does_not_mean_that_none_runs() {
    let server = World::with_gpus(1).start();
    let check = || server.command("check --bundles {GPU:8}");
    assert_eq!(check().json["verdict"], "can-never-fit");
    server.world().failing_path = Some("/api/cluster_status");
    assert_eq!(check().says("Whether an autoscaler can add nodes").json["verdict"], "unchecked");
}

#[test]
fn failed_tasks_that_cannot_be_read_are_a_gap() {
    let server = World { failing_path: Some("/api/v0/tasks"), ..World::with_gpus(1) }.start();
    server.command("why").says("any crash loop");
}
