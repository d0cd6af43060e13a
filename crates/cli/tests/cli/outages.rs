//! Servers that stall or break off, and clients that do.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::thread;
use std::time::Duration;

use scripted_gcs::{Fault, Recording, ScriptedGcs, wait_until};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::faulty::{self, FAULTS};
use crate::run::{Outcome, rayfit};
use crate::running::Running;

/// The GCS of an empty cluster, at which one method goes wrong.
fn faulty_gcs(method: &'static str, fault: Fault) -> ScriptedGcs {
    let gcs = ScriptedGcs::start(Recording::default());
    gcs.inject_at(method, fault);
    gcs
}

fn kubeconfig(server: &str) -> NamedTempFile {
    let config = json!({
        "current-context": "only",
        "clusters": [{"name": "only", "cluster": {"server": server}}],
        "contexts": [{"name": "only", "context": {"cluster": "only"}}],
    });
    let mut file = NamedTempFile::new().unwrap();
    write!(file, "{config}").unwrap();
    file
}

/// Side by side, since half of them wait out a deadline.
fn with_each_fault(commands: &[&str], try_it: impl Fn(&str, Fault) + Sync) {
    thread::scope(|scope| {
        for (command, fault) in commands.iter().flat_map(|command| FAULTS.map(|fault| (command, fault))) {
            let try_it = &try_it;
            thread::Builder::new()
                .name(format!("{command}, {fault:?}"))
                .spawn_scoped(scope, move || try_it(command, fault))
                .unwrap();
        }
    });
}

fn stalls(fault: Fault) -> bool {
    matches!(fault, Fault::StallsBefore | Fault::StallsWithin)
}

/// Only a stall may run into the timeout, even on a busy machine.
fn timeout(fault: Fault) -> &'static str {
    if stalls(fault) { "--timeout 3" } else { "--timeout 30" }
}

fn assert_gives_up(outcome: &Outcome, address: &str, fault: Fault) {
    outcome.assert_fails(3, address);
    let timed_out = if stalls(fault) { "did not answer within 3 s" } else { "did not answer within" };
    assert_eq!(outcome.stderr.contains(timed_out), stalls(fault), "{}", outcome.stderr);
}

const READERS: [&str; 5] = ["why", "status", "snapshot -o -", "reclaim --yes", "plan"];

#[test]
fn a_gcs_that_goes_wrong_is_never_taken_for_an_empty_one() {
    let sound = ScriptedGcs::start(Recording::default());
    assert_eq!(rayfit(&["why", "--address", &sound.address()], b"").status, 0);
    thread::scope(|scope| {
        for call in ["InternalKVGet", "GetClusterStatus", "GetAllActorInfo"] {
            scope.spawn(move || {
                with_each_fault(&READERS, |command, fault| {
                    let gcs = faulty_gcs(call, fault);
                    let address = gcs.address();
                    let running = Running::new(&format!("{command} {} --address {address}", timeout(fault)), None);
                    assert_gives_up(&running.outcome(), &address, fault);
                });
            });
        }
    });
}

#[test]
fn nor_is_a_dashboard() {
    with_each_fault(&READERS, |command, fault| {
        let address = faulty::http(fault).address;
        let running = Running::new(&format!("{command} {} --address {address}", timeout(fault)), None);
        assert_gives_up(&running.outcome(), &address, fault);
    });
}

#[test]
fn nor_is_kubernetes() {
    with_each_fault(&["why --cluster", "status --watch --service", "autoscale --cluster"], |command, fault| {
        let address = faulty::http(fault).address;
        let config = kubeconfig(&address);
        assert_gives_up(
            &Running::new(&format!("{command} demo {}", timeout(fault)), Some(&config)).outcome(),
            &address,
            fault,
        );
    });
}

#[test]
fn a_driver_that_holds_up_old_rays_job_table_does_not_hold_up_the_cause() {
    let gcs = ScriptedGcs::start(Recording::load("2.9.3", "queued-task"));
    gcs.inject_at("GetAllJobInfo", Fault::StallsWithin);
    let outcome = Running::new(&format!("why --timeout 1h --address {}", gcs.address()), None).outcome();
    assert!(outcome.stdout.contains("[busy]") && outcome.stdout.contains("2.37"), "{}", outcome.stdout);
}

#[test]
fn a_check_does_not_take_a_silent_autoscaler_for_none() {
    let gcs = ScriptedGcs::start(Recording::load("2.9.3", "idle"));
    let check = || rayfit(&["check", "--bundles", "{GPU:64}", "--address", &gcs.address()], b"").stdout;
    assert!(check().contains("error["));
    let report = json!({"time": 1, "autoscaler_report": {"active_nodes": {"head": 1}}});
    gcs.store("", "__autoscaling_status", report.to_string());
    let text = check();
    assert!(!text.contains("error[") && text.contains("What the autoscaler is doing"), "{text}");
}

#[test]
fn a_lost_connection_is_not_mended_unseen() {
    // The job table may fail alone, so the first look succeeds, and the next finds the connection gone.
    let gcs = faulty_gcs("GetAllJobInfo", Fault::Cut);
    let watch = Running::new(&format!("status --watch --interval 100ms --address {}", gcs.address()), None);
    watch.wait_for("What is shown is out of date");
}

#[cfg(unix)]
#[test]
fn ctrl_c_does_not_wait_for_a_server_that_stalls() {
    let (gcs, api) = (faulty_gcs("GetClusterStatus", Fault::StallsWithin), faulty::http(Fault::StallsWithin));
    let config = kubeconfig(&api.address);
    let commands = [
        format!("reclaim --watch --yes --address {}", gcs.address()),
        format!("web --listen 127.0.0.1:0 --address {}", gcs.address()),
        "autoscale --cluster demo".to_owned(),
    ];
    for command in commands {
        let faults_before = gcs.faults();
        let running = Running::new(&format!("{command} --timeout 2m"), Some(&config));
        wait_until("a call to stall", || gcs.faults() > faults_before || api.faults.try_recv().is_ok());
        assert!(Command::new("sh").args(["-c", &format!("kill -s INT {}", running.id())]).status().unwrap().success());
        let outcome = running.outcome();
        assert!(outcome.status == 0 && !outcome.stderr.contains("did not answer"), "{command}: {}", outcome.stderr);
    }
}

#[test]
fn the_page_drops_a_client_that_dawdles_and_serves_others_meanwhile() {
    let gcs = ScriptedGcs::start(Recording::default());
    let web = Running::new(&format!("web --listen 127.0.0.1:0 --address {}", gcs.address()), None);
    let address = web.web_address();
    let send = |request: &str| {
        let mut client = TcpStream::connect(&address).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        client.write_all(request.as_bytes()).unwrap();
        client
    };
    let whole = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
    let [silent, halfway, idle] = ["", &whole[..20], whole].map(send);
    let mut reply = [0; 12];
    (&idle).read_exact(&mut reply).unwrap();
    assert_eq!(&reply, b"HTTP/1.1 200");
    for mut client in [silent, halfway, idle] {
        client.read_to_end(&mut Vec::new()).expect("the server hangs up");
    }
}
