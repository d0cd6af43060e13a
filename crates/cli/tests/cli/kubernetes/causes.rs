//! What is made of the objects that KubeRay's operator and the kubelet write.

use serde_json::{Value, json};

use super::api::*;

#[track_caller]
fn assert_says(api: &Api, expected: &[&str]) {
    let said = api.why();
    assert!(expected.iter().all(|part| said.contains(part)), "{said}");
    assert_eq!(said.matches("]: ").count(), usize::from(!expected.is_empty()), "{said}");
}

/// As the newer API writes it.
fn warning(message: &str, uid: &str, at: &str) -> Value {
    let subject = json!({"name": "demo", "uid": uid});
    json!({"involvedObject": subject, "type": "Warning", "message": message, "lastTimestamp": null, "eventTime": at})
}

#[test]
fn a_cluster_without_a_head_gets_the_operators_latest_word() {
    let mut repeated = warning("the spec is invalid", "now", "2021-01-01T00:00:00.000001Z");
    repeated["series"] = json!({"count": 9, "lastObservedTime": "2023-01-01T00:00:00.000001Z"});
    let passed = warning("a passing fault", "now", "2022-01-01T00:00:00.000001Z");
    let namesake = warning("an earlier cluster's fault", "before", "2024-01-01T00:00:00.000001Z");
    let api = Api::holding(cluster(0), Vec::new(), vec![repeated, passed, namesake]);
    assert_says(&api, &["error[pod-not-joined]", "1 headgroup pod", "the spec is invalid"]);
}

#[test]
fn a_warning_from_before_the_last_edit_is_no_cause() {
    let mut edited = cluster(1);
    edited["metadata"]["managedFields"] = json!([{"time": "2022-01-01T00:00:00Z"}]);
    let old = warning("since put right", "now", "2021-01-01T00:00:00.000001Z");
    assert_says(&Api::holding(edited, vec![head()], vec![old]), &["warning[pod-not-joined]", "1 gpu pod"]);
}

#[test]
fn a_suspended_cluster_says_so() {
    let mut suspended = cluster(2);
    suspended["spec"]["suspend"] = json!(true);
    assert_says(&Api::holding(suspended.clone(), Vec::new(), Vec::new()), &["spec.suspend"]);
    suspended["metadata"]["labels"] = json!({"kueue.x-k8s.io/queue-name": "team"});
    assert_says(&Api::holding(suspended, Vec::new(), Vec::new()), &["until Kueue admits it"]);
}

#[test]
fn a_terminating_pod_holds_up_its_successor() {
    let with_grace_until = |time: &str| {
        let mut leaving = worker("old", running(false));
        leaving["metadata"]["deletionTimestamp"] = json!(time);
        Api::holding(cluster(1), vec![head(), leaving], Vec::new())
    };
    assert_says(&with_grace_until("2999-01-01T00:00:00Z"), &["note[node-starting]"]);
    assert_says(&with_grace_until(LONG_AGO), &["pod old is stuck terminating"]);
}

#[test]
fn a_rayservices_worker_without_replicas_is_unready_and_has_joined() {
    let mut idle = worker("w", running(false));
    assert_says(&Api::holding(cluster(1), vec![head(), idle.clone()], Vec::new()), &["[pod-not-joined]"]);
    idle["metadata"]["labels"]["ray.io/serve"] = json!("true");
    assert_says(&Api::holding(cluster(1), vec![head(), idle], Vec::new()), &[]);
}

#[test]
fn a_sidecar_among_the_init_containers_is_not_in_the_way() {
    let container = |name: &str, state: &Value| json!({"name": name, "state": state});
    let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
    let (runs, done) = (json!({"running": {}}), json!({"terminated": {"exitCode": 0}}));
    for (init, ray, cause) in [
        (&runs, waiting("PodInitializing"), "wait-gcs-ready is still waiting"),
        (&waiting("PodInitializing"), waiting("PodInitializing"), "mesh is still waiting"),
        (&done, waiting("ImagePullBackOff"), "cannot be pulled"),
    ] {
        let inits = [container("mesh", &runs), container("wait-gcs-ready", init)];
        let status = json!({"initContainerStatuses": inits, "containerStatuses": [container("ray", &ray)]});
        assert_says(&Api::holding(cluster(1), vec![head(), worker("w", status)], Vec::new()), &[cause]);
    }
}

fn service(condition: &Value) -> Api {
    let named = |name: &str| json!({"rayClusterName": name});
    let service = json!({
        "apiVersion": "ray.io/v1",
        "kind": "RayService",
        "metadata": {"name": "llms"},
        "spec": {"serveConfigV2": "applications: [{name: chat, import_path: 'main:app'}]"},
        "status": {"activeServiceStatus": named("old"), "pendingServiceStatus": named("new"), "conditions": [condition]},
    });
    Api::new(move |path| if path.contains("/rayservices") { found(&service) } else { Some((403, Vec::new())) })
}

#[test]
fn a_rollback_goes_to_the_active_cluster() {
    for (is_rolling_back, cluster) in [("False", "rayclusters/new"), ("True", "rayclusters/old")] {
        let api = service(&json!({"type": "RollbackInProgress", "status": is_rolling_back}));
        api.run(&["why", "--service", "llms"]);
        assert_eq!(api.times_asked(cluster), 1);
    }
}

#[test]
fn a_change_that_the_operator_will_ignore_is_warned_of() {
    for (kind, status, reason, is_ignored) in [
        ("Ready", "False", "ValidationFailed", true),
        ("Ready", "False", "InitializingTimeout", true),
        ("Suspended", "True", "SuspendComplete", true),
        ("Suspended", "False", "RayServiceResumed", false),
        ("Ready", "False", "Initializing", false),
    ] {
        let api = service(&json!({"type": kind, "status": status, "reason": reason, "message": "its words"}));
        let plan = api.run(&["app", "stop", "chat", "--service", "llms", "--json"]);
        assert!(plan.stdout.contains("planned"), "{}", plan.stderr);
        assert_eq!(plan.stdout.contains("passes no change on for now: its words"), is_ignored, "{reason}");
    }
}

#[test]
fn a_kubectl_command_goes_to_the_context_that_was_asked_about() {
    let api = Api::holding(cluster(1), vec![head(), worker("w", running(false))], Vec::new());
    let report: Value =
        serde_json::from_str(&api.run(&["why", "--cluster", "demo", "--context", "test", "--json"]).stdout).unwrap();
    let command = report["findings"][0]["fixes"][0]["command"].as_str().unwrap();
    assert_eq!(command, "(kubectl --context test describe pod w; kubectl --context test logs w -c ray) | rayfit why -");
}
