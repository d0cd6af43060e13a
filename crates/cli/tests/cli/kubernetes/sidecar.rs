//! `autoscale` as KubeRay's sidecar, which is not restarted if it exits.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::api::*;

/// What the sidecar says, up to the first line that contains `last`. It panics if the sidecar exits before that.
fn said_until(api: &Api, arguments: &[&str], variables: &[(&str, &str)], last: &str) -> String {
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    fs::write(&kubeconfig, api.kubeconfig(&json!({}))).unwrap();
    let (output, input) = std::io::pipe().unwrap();
    let mut sidecar = Command::new(env!("CARGO_BIN_EXE_rayfit"))
        .arg("autoscale")
        .args(arguments)
        .env_clear()
        .env("KUBECONFIG", kubeconfig.path())
        .env("RAY_CLUSTER_NAME", "demo")
        .envs(variables.iter().copied())
        .stdin(Stdio::null())
        .stdout(input.try_clone().unwrap())
        .stderr(input)
        .spawn()
        .unwrap();
    let mut said = String::new();
    let has_said_it = BufReader::new(output).lines().map_while(Result::ok).any(|line| {
        said += &line;
        line.contains(last)
    });
    sidecar.kill().and_then(|()| sidecar.wait()).unwrap();
    assert!(has_said_it, "{said}");
    said
}

/// It answers one read of the RayCluster with each status, and all later ones well.
fn answering(statuses: &'static [u16]) -> Api {
    let reads = AtomicUsize::new(0);
    Api::new(move |path| {
        if path.contains("/pods") {
            return page(&[head()], "");
        }
        match statuses.get(reads.fetch_add(1, Ordering::Relaxed)) {
            None | Some(200) => found(&cluster(0)),
            Some(&status) => Some((status, json!({"code": status, "message": "forbidden"}).to_string().into())),
        }
    })
}

#[test]
fn a_sidecar_outlives_refusals_before_its_first_round() {
    const WAITING: &str = "The head pod is not running yet";
    for statuses in [&[403, 401][..], &[200, 403]] {
        assert!(said_until(&answering(statuses), &[], &[], WAITING).contains("forbidden"));
    }
    said_until(&answering(&[403]), &["--cluster", "demo"], &[("RAY_HEAD_POD_NAME", "head")], WAITING);
    said_until(&answering(&[]), &["--price", "h100=9"], &[], "Trying again");
}

#[test]
fn outside_a_sidecar_the_same_refusals_end_the_command() {
    for statuses in [&[403][..], &[200, 403]] {
        answering(statuses).run(&["autoscale", "--cluster", "demo"]).assert_fails(1, "forbidden");
    }
}
