//! `why` on whole namespaces, and on RayJobs.

use serde_json::{Value, json};

use super::api::*;

fn named(mut object: Value, name: &str) -> Value {
    object["metadata"]["name"] = json!(name);
    object
}

fn job(name: &str, status: Value) -> Value {
    let spec = json!({"rayClusterSpec": cluster(0)["spec"]});
    named(json!({"kind": "RayJob", "metadata": cluster(0)["metadata"], "spec": spec, "status": status}), name)
}

fn serving(clusters: Vec<Value>, jobs: Vec<Value>) -> Api {
    Api::new(move |path| match path {
        _ if path.contains("/rayclusters?") => page(&clusters, ""),
        _ if path.contains("/rayjobs?") => page(&jobs, ""),
        _ if path.contains("/rayservices?") => {
            Some((403, json!({"code": 403, "message": "forbidden"}).to_string().into()))
        }
        _ => page(&[], ""),
    })
}

#[test]
fn what_has_ended_or_was_suspended_by_hand_is_left_out() {
    let mut suspended = named(cluster(1), "paused");
    suspended["spec"]["suspend"] = json!(true);
    let refusal =
        json!({"jobDeploymentStatus": "ValidationFailed", "reason": "ValidationFailed", "message": "bad ttl"});
    let jobs = vec![
        job("done", json!({"jobDeploymentStatus": "Complete"})),
        job("owner", json!({"jobDeploymentStatus": "Initializing", "rayClusterName": "owned"})),
        job("refused", refusal),
    ];
    let outcome = serving(vec![cluster(1), named(cluster(1), "owned"), suspended], jobs).run(&["why", "-A", "--json"]);
    let survey: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let next: Vec<_> = survey["resources"].as_array().unwrap().iter().map(|it| it["next"].as_str().unwrap()).collect();
    let expected = ["--cluster default/demo", "--rayjob default/owner", "--rayjob default/refused"];
    assert_eq!(next, expected.map(|flags| format!("rayfit why {flags}")));
    assert!(survey["resources"][2]["findings"].to_string().contains("bad ttl"), "{survey}");
    assert!(survey["gaps"].to_string().contains("RayServices"), "{survey}");
    assert_eq!(outcome.status, 1);
}

#[test]
fn the_calls_do_not_grow_with_the_clusters() {
    let calls = |count: usize| {
        let api = serving((0..count).map(|index| named(cluster(1), &format!("c{index}"))).collect(), Vec::new());
        assert!(api.run(&["why", "-A"]).stdout.contains(&format!("{count} are stuck")));
        api.times_asked("GET")
    };
    assert_eq!(calls(50), calls(200));
}

#[test]
fn kubectls_flags_may_come_before_the_command() {
    let api = serving(Vec::new(), Vec::new());
    for flags in [&["-n", "team", "--context", "test"][..], &["-nteam"], &["--namespace=team"]] {
        let outcome = api.run(&[flags, &["why"]].concat());
        assert!(outcome.stdout.starts_with("No RayCluster, RayService or RayJob is active in namespace team."));
    }
    assert_eq!(api.run(&["jobs", "-n", "team"]).status, 2);
    assert_eq!(api.run(&["why", "--cluster", "a", "--rayjob", "b"]).status, 2);
}

#[test]
fn a_submitter_that_cannot_start_is_a_rayjobs_cause() {
    let waiting = json!({"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}});
    let mut submitter =
        worker("train-x", json!({"phase": "Pending", "containerStatuses": [{"name": "s", "state": waiting}]}));
    submitter["metadata"]["labels"] = json!({"job-name": "train", "batch.kubernetes.io/job-name": "train"});
    submitter["metadata"]["namespace"] = json!("default");
    let api = Api::new(move |path| match path {
        _ if path.contains("/rayjobs/") => {
            found(&job("train", json!({"jobDeploymentStatus": "Running", "rayClusterName": "demo"})))
        }
        _ if path.contains("/rayclusters/") => found(&cluster(0)),
        _ if path.contains("job-name") => page(std::slice::from_ref(&submitter), ""),
        _ if path.contains("/pods?") => page(&[head()], ""),
        _ => page(&[], ""),
    });
    let said = api.run(&["why", "--rayjob", "train"]).stdout;
    assert!(said.contains("error[pod-not-joined]: 1 submitter pod") && said.contains("no such image"), "{said}");
}
