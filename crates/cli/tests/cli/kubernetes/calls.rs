//! Logging in, paging, and a server that fails.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::api::*;

const WHY: [&str; 3] = ["why", "--cluster", "demo"];

#[test]
fn lists_are_read_in_pages_and_begun_again_if_they_expire() {
    let has_expired = AtomicBool::new(false);
    let api = Api::new(move |path| match path {
        _ if path.contains("/rayclusters") => found(&cluster(2)),
        _ if !path.contains("limit=500") || path.contains("/events") => Some((400, Vec::new())),
        _ if path.contains("continue=second") => page(&[], "third"),
        _ if path.contains("continue=third") && !has_expired.swap(true, Ordering::Relaxed) => Some((410, Vec::new())),
        _ if path.contains("continue=third") => page(&[head()], ""),
        _ => page(&[worker("w", running(true))], "second"),
    });
    let said = api.why();
    assert!(said.contains("has not created 1 gpu pod"), "{said}");
    assert_eq!(api.times_asked("/pods?"), 6);
}

#[test]
fn each_failure_is_called_what_it_is() {
    let missing = r#"{"code": 404, "reason": "NotFound", "details": {"name": "demo"}}"#;
    for (code, body, status, message) in [
        (404, missing, 2, "there is no RayCluster default/demo"),
        (404, "404 page not found", 2, "KubeRay 1.0 or later"),
        (401, "", 3, "refused the credentials"),
        (403, r#"{"code": 403, "message": "forbidden"}"#, 1, "was refused: forbidden"),
        (429, "Too many requests", 3, "status 429: Too many requests"),
        (500, r#"{"code": 500, "message": "etcdserver: leader changed"}"#, 3, "leader changed"),
        (502, "<html>\nBad Gateway\n</html>", 3, "Bad Gateway"),
    ] {
        Api::new(move |_| Some((code, body.into()))).run(&WHY).assert_fails(status, message);
    }
    Api::new(|_| None).run(&[&WHY[..], &["--timeout", "0.2"]].concat()).assert_fails(3, "did not answer");
}

#[test]
fn a_moment_of_overload_is_waited_out() {
    let is_free = AtomicBool::new(false);
    let api = Api::new(move |path| match path {
        _ if !is_free.swap(true, Ordering::Relaxed) => Some((429, Vec::new())),
        _ if path.contains("/rayclusters") => found(&cluster(0)),
        _ => page(&[], ""),
    });
    assert!(api.why().contains("[pod-not-joined]"));
}

#[test]
fn a_log_need_not_be_text() {
    let waiting = json!({"initContainerStatuses": [{"name": "wait-gcs-ready", "state": {"running": {}}}]});
    let api = Api::new(move |path| match path {
        _ if path.contains("/rayclusters") => found(&cluster(1)),
        _ if path.contains("/log?") => Some((200, b"DNS resolution failed\n\xe2\x94".to_vec())),
        _ if path.contains("/pods") => page(&[head(), worker("w", waiting.clone())], ""),
        _ => page(&[], ""),
    });
    assert!(api.why().contains("DNS name does not resolve"));
}

#[test]
fn a_proxy_is_used_unless_the_server_is_exempt() {
    for (exempt, is_used) in [("", true), ("127.0.0.1", false)] {
        let api = Api::holding(cluster(0), Vec::new(), Vec::new());
        let outcome = run_with(&api.kubeconfig(&json!({})), &WHY, &[("HTTPS_PROXY", &api.url), ("NO_PROXY", exempt)]);
        assert_eq!((outcome.status, api.times_asked("CONNECT") > 0), (1, is_used), "{}", outcome.stderr);
    }
}

#[test]
fn a_broken_kubeconfig_is_named_and_not_quoted() {
    let broken = "users:\n- name: test\n  user:\n    token: example-secret\n   oops: [\n";
    for context in [&[][..], &["--context", "test"]] {
        let outcome = run_with(broken, &[&WHY[..], context].concat(), &[]);
        outcome.assert_fails(2, "the kubeconfig is malformed at line 5");
        assert!(!outcome.stderr.contains("example-secret"));
    }
}

#[cfg(unix)]
#[test]
fn a_login_command_that_fails_is_named_and_not_quoted() {
    let api = Api::new(|_| None);
    for (command, script, timeout, message) in [
        ("/no/such/login", "", "30", "login command cannot be run"),
        ("/bin/sh", "echo example-secret; exit 7", "30", "login command /bin/sh failed"),
        ("/bin/sh", "echo 'status: [example-secret'", "30", "printed no credential"),
        // It ends when rayfit does.
        ("/bin/sh", "while echo; do /bin/sleep 0.1; done", "0.2", "did not finish"),
    ] {
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": command, "args": ["-c", script]});
        let arguments = [&WHY[..], &["--timeout", timeout]].concat();
        let outcome = run_with(&api.kubeconfig(&json!({"exec": exec})), &arguments, &[]);
        outcome.assert_fails(2, message);
        assert!(!outcome.stderr.contains("example-secret"));
    }
}

#[cfg(unix)]
#[test]
fn app_logs_in_no_more_often_than_why() {
    let api = Api::holding(cluster(0), vec![head()], Vec::new());
    let logins = |arguments: &[&str]| {
        let log = tempfile::NamedTempFile::new().unwrap();
        let script = format!(r#"echo >> {}; echo '{{"status": {{"token": "t"}}}}'"#, log.path().display());
        let exec =
            json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]});
        run_with(&api.kubeconfig(&json!({"exec": exec})), arguments, &[]);
        std::fs::read_to_string(log).unwrap().lines().count()
    };
    let once = logins(&WHY);
    assert!(once > 0);
    for flag in ["--cluster", "--service"] {
        assert_eq!(logins(&["app", "list", flag, "demo"]), once, "{flag}");
    }
}
