//! `why` with a manifest beside a paste.

use crate::build::*;
use crate::run::{rayfit, why};

const STATUS: &str = "======== Autoscaler status: 2026-01-05 10:00:00 ========
Node status
---------------------------------------------------------------
Active:
 1 headgroup
 2 w
Pending:
 (no pending nodes)
Recent failures:
 (no failures)

Resources
---------------------------------------------------------------
Usage:
 0.0/8.0 CPU
 0B/8.00GiB memory

Demands:
 {'CPU': 6.0}: 1+ pending tasks/actors
";

fn beside(paste: &str, manifest: &str) -> String {
    let folder = Folder::new();
    rayfit(&["why", "-", &folder.write("cluster.yaml", manifest)], paste.as_bytes()).stdout
}

fn manifest(limits: &str) -> String {
    cluster("enableInTreeAutoscaling: true", &[group("w", "replicas: 2, maxReplicas: 2", limits)])
}

#[test]
fn a_manifest_gives_the_node_sizes_that_a_status_lacks() {
    assert!(!why(STATUS).stdout.contains("[exceeds-node]"));
    assert!(beside(STATUS, &manifest("cpu: 4")).contains("error[exceeds-node]"));
    let fenced = format!("{STATUS}\nOur cluster:\n```yaml\n{}```\nAny ideas?", manifest("cpu: 4"));
    assert!(why(fenced).stdout.contains("error[exceeds-node]"));
}

#[test]
fn a_manifest_gives_the_limit() {
    let wide =
        STATUS.replace("{'CPU': 6.0}: 1+ pending tasks/actors", "{'CPU': 4.0} * 3 (PACK): 1+ pending placement groups");
    assert!(beside(&wide, &manifest("cpu: 4")).contains("caps w at 2"));
}

#[test]
fn sizes_that_the_paste_contradicts_are_not_used() {
    assert!(!beside(STATUS, &manifest("cpu: 5")).contains("error["));
}

#[test]
fn a_manifest_alone_is_checked() {
    assert!(rayfit(&["why", "examples/story1.yaml"], b"").stdout.contains("error[wrong-accelerator]"));
}

#[test]
fn story_1_with_its_manifest_gives_the_accelerator_and_the_worker_that_never_joined() {
    let report =
        rayfit(&["why", "crates/cli/tests/pastes/01-rayllm-a10-head-only/input.txt", "examples/story1.yaml"], b"")
            .stdout;
    assert!(report.contains("error[wrong-accelerator]") && report.contains("warning[pod-not-joined]"), "{report}");
    assert!(!report.contains("[unknown-resource]") && !report.contains("[exceeds-node]"), "{report}");
    let with_a_worker = rayfit(&["why", "examples/story1.txt", "examples/story1.yaml"], b"").stdout;
    assert!(!with_a_worker.contains("[pod-not-joined]"), "{with_a_worker}");
}

#[test]
fn work_that_would_fit_the_missing_workers_waits_for_them() {
    let wide =
        STATUS.replace("{'CPU': 6.0}: 1+ pending tasks/actors", "{'CPU': 4.0} * 3 (PACK): 1+ pending placement groups");
    let fixed = |pods: u32| cluster("", &[group("w", &format!("replicas: {pods}, maxReplicas: 9"), "cpu: 4")]);
    assert!(beside(&wide, &fixed(3)).contains("error[pod-not-joined]"));
    let report = beside(&wide, &fixed(2));
    assert!(report.contains("error[exceeds-cluster]") && report.contains("enableInTreeAutoscaling"), "{report}");
}
