//! `why` and `usage` on a history in format 1. It is a night that was staged on real Ray: `hoarder` reserved four GPUs
//! and used one, `waiter` waited for two, the server was killed once, and a second cluster had another `hoarder`.
//! Its dates were moved back, so that it lies in the past on any machine.

use serde_json::Value;
use tempfile::TempDir;

use crate::run::{Outcome, rayfit, root};

fn history() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let fixture = root().join("crates/cli/tests/fixtures/server-history-v1.sqlite3");
    std::fs::copy(fixture, folder.path().join("history.sqlite3")).unwrap();
    folder
}

fn ask(arguments: &[&str]) -> Outcome {
    rayfit(&[arguments, &["--state", history().path().to_str().unwrap()]].concat(), b"")
}

/// Sentences have times in the machine's zone, and the other fields do not.
fn figures(arguments: &[&str]) -> Value {
    let outcome = ask(&[arguments, &["--json"]].concat());
    let mut report: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    report["summary"].take();
    report
}

#[test]
fn format_1_opens_whole() {
    let story = figures(&["why", "--job", "waiter"]);
    let last_wait = story["waits"].as_array().unwrap().iter().rfind(|wait| wait["code"] == "idle-reservation").unwrap();
    let moment = figures(&["why", "--at", last_wait["until"].as_str().unwrap()]);
    let usage = figures(&["usage", "--price", "2cpu-4gpu=3600", "--until", "2025-01-01T09:27:50Z"]);
    insta::assert_snapshot!(serde_json::to_string_pretty(&[story, moment, usage]).unwrap());
    insta::assert_snapshot!(ask(&["usage", "--by", "team", "--csv"]).stdout);
}

#[test]
fn a_story_and_usage_read_as_text() {
    let story = ask(&["why", "--job", "waiter"]).stdout;
    assert!(story.starts_with("Job waiter succeeded") && story.contains("behind    hoarder, with {GPU 4}"), "{story}");
    assert!(ask(&["why", "--job", "hoarder"]).stdout.contains("Other jobs had this id"));
    assert!(ask(&["usage", "--by", "users"]).stdout.contains("Not observed, and in none of the figures"));
}

#[test]
fn what_a_history_cannot_answer_is_said() {
    let before = ask(&["why", "--at", "2020-01-01"]);
    assert!(before.status == 3 && before.stdout.contains("begins at"), "{}", before.stdout);
    assert!(ask(&["usage", "--since", "2020-01-01", "--until", "2020-01-02"]).stdout.contains("was not observed"));
    ask(&["why", "--at", "2999-01-01"]).assert_fails(2, "is in the future");
    ask(&["why", "--job", "nobody"]).assert_fails(2, "no job with the id \"nobody\"");
    ask(&["why", "examples/story3.txt"]).assert_fails(2, "not both");
    ask(&["usage", "--since", "1h", "--until", "2h"]).assert_fails(2, "before --until");
    ask(&["usage", "--price", "a10g=1"]).assert_fails(2, "there are \"2cpu-4gpu\"");
    rayfit(&["usage"], b"").assert_fails(2, "--state DIR or --server URL");
    rayfit(&["usage", "--state", "examples"], b"").assert_fails(2, "examples has no history");
}

#[test]
fn a_server_refuses_settings_that_would_do_harm() {
    assert!(ask(&["server", "--keep", "90"]).stderr.contains("with its unit"));
    let listening = ["server", "--listen", "127.0.0.1:0", "--address", "http://127.0.0.1:1"];
    let secret = ask(&[&listening[..], &["--notify", "hooks.example/secret"]].concat());
    assert!(secret.status == 2 && !secret.stderr.contains("secret"), "{}", secret.stderr);
    assert!(ask(&[&listening[..], &["--reclaim-idle-for", "1h"]].concat()).stderr.contains("GCS"));
}

#[test]
fn a_time_that_a_story_prints_chooses_that_job() {
    let first = figures(&["why", "--job", "hoarder", "--at", "2025-01-01T09:27:00Z"]);
    let second = figures(&["why", "--job", "hoarder", "--at", first["namesakes"][0]["since"].as_str().unwrap()]);
    assert_eq!((&first["state"], &second["state"]), (&"SUCCEEDED".into(), &"RUNNING".into()));
    let in_gap = figures(&["usage", "--since", "2025-01-01T09:26:52Z", "--until", "2025-01-01T09:26:54Z"]);
    assert_eq!((in_gap["rows"].as_array().unwrap().len(), in_gap["gaps"].as_array().unwrap().len()), (0, 1));
}
