//! The queue's server while its cluster is away: what it takes, from whom, and what it keeps.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::run::{Outcome, rayfit, root};
use crate::running::Running;

const TEAMS: &str = "
teams:
  vision: {gpus: 2, max_priority: 5, users: {ana: ana-0123456789abcdef}}
  speech: {users: {ben: ben-0123456789abcdef}}
";
const ANA: &str = "authorization: Bearer ana-0123456789abcdef\r\n";
const BEN: &str = "authorization: Bearer ben-0123456789abcdef\r\n";

struct Server {
    running: Running,
    address: String,
}

impl Server {
    fn start(folder: &Path, flags: &str) -> Self {
        let queue = "server --queue --address 127.0.0.1:1 --listen 127.0.0.1:0 --keep 36500d";
        let running = Running::new(&format!("{queue} --state {}{flags}", folder.display()), None);
        Self { address: running.web_address(), running }
    }

    fn with_teams() -> (Self, TempDir) {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join("teams.yaml"), TEAMS).unwrap();
        (Self::start(folder.path(), &format!(" --teams {}/teams.yaml", folder.path().display())), folder)
    }

    /// Returns the status and the body. `call` is a method and a path.
    fn call(&self, call: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut client, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        let head = format!("{call} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n{headers}");
        write!(client, "{head}content-length: {}\r\n\r\n{body}", body.len()).unwrap();
        client.read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    fn submit(&self, headers: &str, id: &str, metadata: Value) -> (u16, String) {
        let runtime_env = json!({"env_vars": {"PLACE": format!("Zanzibar-{id}")}});
        let job = json!({"entrypoint": "ls", "submission_id": id, "metadata": metadata, "runtime_env": runtime_env});
        self.call("POST /api/jobs/", headers, &job.to_string())
    }

    fn jobs(&self, headers: &str) -> Vec<Value> {
        serde_json::from_str(&self.call("GET /api/jobs/", headers, "").1).unwrap()
    }

    fn queue(&self, arguments: &[&str]) -> Outcome {
        rayfit(&[&["queue", "--server", &format!("http://{}", self.address)], arguments].concat(), b"")
    }
}

#[track_caller]
fn assert_refused((status, body): (u16, String), words: &str) {
    assert!(status == 400 && body.contains(words), "{status} {body}");
}

#[test]
fn a_burst_is_all_kept_through_a_kill() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "");
    thread::scope(|scope| {
        for client in 0..50 {
            let server = &server;
            let submit = move |job| assert_eq!(server.submit("", &format!("{client}-{job}"), json!({})).0, 200);
            scope.spawn(move || (0..20).for_each(submit));
        }
    });
    drop(server);
    let jobs = Server::start(folder.path(), "").jobs("");
    assert_eq!(jobs.iter().filter(|job| job["status"] == "PENDING").count(), 1_000);
}

#[test]
fn a_bad_request_gets_its_cause_and_changes_nothing() {
    let (server, _folder) = Server::with_teams();
    assert_eq!(server.submit(ANA, "a", json!({})), (200, r#"{"job_id":"a","submission_id":"a"}"#.to_owned()));
    assert_refused(server.submit(ANA, "a", json!({})), "already exists");
    assert_refused(server.submit(ANA, "b", json!({"rayfit/priority": "6"})), "at most 5");
    assert_refused(server.submit(ANA, "b", json!({"rayfit/bundles": "3x{GPU:1}"})), "quota of team vision is 2");
    assert_refused(server.submit(ANA, "b", json!({"rayfit/bundle": "{GPU:1}"})), "did you mean");
    assert_refused(server.call("POST /api/jobs/", ANA, "{"), "not JSON");
    let unsent = json!({"entrypoint": "ls", "runtime_env": {"working_dir": "gcs://a.zip"}});
    assert_refused(server.call("POST /api/jobs/", ANA, &unsent.to_string()), "has not been uploaded");
    assert_refused(server.call("POST /api/jobs/", ANA, &" ".repeat((1 << 20) + 1)), "1 MiB");
    assert_refused(server.call("PUT /api/packages/gcs/..%2Fa", ANA, "zip"), "a package's name");
    assert_refused(server.call("DELETE /api/jobs/a", ANA, ""), "stop it first");
    assert_eq!(server.jobs(ANA).len(), 1);
}

#[test]
fn a_job_that_only_ray_could_know_is_not_said_to_be_missing() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "");
    for call in ["GET /api/jobs/past", "GET /api/jobs/past/logs", "POST /api/jobs/past/stop"] {
        assert_eq!(server.call(call, "", "").0, 503, "{call}");
    }
}

#[test]
fn a_token_decides_whose_a_job_is() {
    let (server, _folder) = Server::with_teams();
    assert_eq!(server.submit("", "a", json!({})).0, 401);
    assert_eq!(server.submit(ANA, "a", json!({"rayfit/user": "ben", "team": "speech"})).0, 200);
    let metadata = &server.jobs(BEN)[0]["metadata"];
    assert_eq!((&metadata["rayfit/user"], &metadata["rayfit/team"]), (&"ana".into(), &"vision".into()));
    for call in ["POST /api/jobs/a/stop", "DELETE /api/jobs/a", "GET /api/jobs/a/logs"] {
        assert_refused(server.call(call, BEN, ""), "not yours, but ana's");
    }
    assert_refused(server.call("POST /api/queue/1", BEN, r#"{"job": "a", "change": "hold"}"#), "not yours");
    for browser in ["user-agent: Mozilla/5.0\r\n", "origin: http://localhost\r\n"] {
        assert_eq!(server.call("POST /api/jobs/a/stop", &format!("{ANA}{browser}"), "").0, 405);
    }
    server.queue(&[]).assert_fails(3, "needs a token");
}

#[test]
fn environment_values_are_never_shown_and_are_erased_at_the_end() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "");
    let is_stored = |text: &str| {
        let has_text = |file: fs::DirEntry| String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains(text);
        folder.path().read_dir().unwrap().flatten().any(has_text)
    };
    for id in ["ended", "waiting"] {
        server.submit("", id, json!({}));
    }
    for path in ["/api/jobs/", "/api/jobs/waiting", "/api/queue/1", "/queue"] {
        let body = server.call(&format!("GET {path}"), "", "").1;
        assert!(body.contains("waiting") && !body.contains("Zanzibar"), "{body}");
    }
    assert_eq!(server.call("POST /api/jobs/ended/stop", "", "").1, r#"{"stopped":true}"#);
    assert_eq!((is_stored("Zanzibar-ended"), is_stored("Zanzibar-waiting")), (false, true));
}

#[test]
fn a_bad_edit_of_the_teams_is_reported_and_the_last_good_file_stays() {
    let (server, folder) = Server::with_teams();
    let edit = |text: String| fs::write(folder.path().join("teams.yaml"), text).unwrap();
    edit(TEAMS.replace("gpus: 2", "gpu: 8"));
    server.running.wait_for("teams.yaml:3: there is no key \"gpu\"; did you mean gpus?");
    assert_refused(server.submit(ANA, "a", json!({"rayfit/bundles": "{GPU:8}"})), "quota of team vision is 2");
    edit(TEAMS.replace("gpus: 2", "gpus: 8"));
    server.running.wait_for("has been read again");
    assert_eq!(server.submit(ANA, "a", json!({"rayfit/bundles": "{GPU:8}"})).0, 200);
}

#[test]
fn the_command_changes_a_waiting_job_and_says_that_none_is_let_in() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "");
    server.submit("", "a", json!({"rayfit/user": "<marquee>\u{1b}[2J"}));
    assert!(server.queue(&["hold", "a"]).stdout.contains("rayfit queue release a"));
    assert_eq!(server.queue(&["priority", "a", "-3"]).status, 0);
    let listed = server.queue(&[]);
    assert!(listed.status == 1 && listed.stdout.contains("the cluster does not answer"), "{}", listed.stdout);
    assert!(listed.stdout.contains("-3") && !listed.stdout.contains('\u{1b}'), "{}", listed.stdout);
    assert!(!server.call("GET /queue", "", "").1.contains("<marquee>"));
    server.queue(&["release", "b"]).assert_fails(2, "Job b does not exist");
}

/// The files are from real Ray, with a job in each stage.
#[test]
fn format_1_opens_whole() {
    let folder = tempdir().unwrap();
    for name in ["queue", "packages"] {
        let fixture = root().join(format!("crates/cli/tests/fixtures/{name}-v1.sqlite3"));
        fs::copy(fixture, folder.path().join(format!("{name}.sqlite3"))).unwrap();
    }
    let server = Server::start(folder.path(), "");
    let (mut jobs, listing) = (server.jobs(""), server.call("GET /api/queue/1", "", "").1);
    jobs.iter_mut().filter(|job| job["status"] == "PENDING").for_each(|job| drop(job["message"].take()));
    let listing: Value = serde_json::from_str(&listing).unwrap();
    let live = listing["jobs"].as_array().unwrap().iter().map(|entry| &entry["submission"]);
    insta::assert_snapshot!(jobs.iter().chain(live).map(|job| format!("{job}\n")).collect::<String>());

    let package = jobs.iter().find_map(|job| job["runtime_env"]["working_dir"].as_str()?.strip_prefix("gcs://"));
    assert_eq!(server.call(&format!("GET /api/packages/gcs/{}", package.unwrap()), "", "").0, 200);
    server.call("POST /api/jobs/", "", r#"{"entrypoint": "python peak.py", "metadata": {"team": "default"}}"#);
    assert!(server.queue(&[]).stdout.contains("as in its last run"));
}
