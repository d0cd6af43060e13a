use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use crate::run::{Outcome, file, rayfit, why};

/// A server that gives every caller the same bytes, and then keeps the connection open or closes it.
fn server(reply: &'static [u8], stays_open: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        let mut open = Vec::new();
        for mut caller in listener.incoming().flatten() {
            let _ = caller.read(&mut [0; 4096]).and_then(|_| caller.write_all(reply));
            open.extend(stays_open.then_some(caller));
        }
    });
    address
}

fn why_at(address: &str) -> Outcome {
    rayfit(&["why", "--timeout", "30", "--address", address], b"")
}

#[test]
fn nothing_listens() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    why_at(&closed.to_string()).assert_fails(3, "cannot reach");
    why_at(&format!("http://me:hunter2@{closed}")).assert_fails(3, &format!("cannot reach http://{closed}:"));
}

#[test]
fn something_else_listens() {
    for reply in [&b"-ERR unknown command\r\n"[..], b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi", b""] {
        let address = server(reply, false);
        why_at(&address).assert_fails(3, "does not answer as Ray's");
        why_at(&format!("http://{address}")).assert_fails(3, "does not answer as Ray's");
    }
}

#[test]
fn a_server_that_never_answers() {
    let address = server(b"", true);
    for address in [format!("http://{address}"), address] {
        rayfit(&["why", "--timeout", "1", "--address", &address], b"").assert_fails(3, "did not answer within 1 s");
    }
}

#[test]
fn not_an_address() {
    why_at("head:port").assert_fails(2, "is not an address");
    why_at("ray://localhost:10001").assert_fails(2, "localhost:6379");
}

#[test]
fn not_a_paste() {
    why("").assert_fails(2, "is empty; rayfit reads");
    why("Usage: cp SOURCE DEST\n3/4 done\n").assert_fails(2, "has nothing about Ray");
    why("Node status\nActive: 3 users\nPending: 2 orders\n").assert_fails(2, "has nothing about Ray");
    why(b"\x7fELF\x02\x01\x01\0\0\xff\xfe").assert_fails(2, "is not text");
    rayfit(&["why", "no-such-file"], b"").assert_fails(2, "cannot read no-such-file");
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let paste = file("examples/story3.txt").replace("'gpu'", "'g\x1b]0;title\x07\u{9b}2J\u{202e}pu'");
    for outcome in [why(&paste), rayfit(&["why", "--json", "-"], paste.as_bytes()), rayfit(&["why", "a\x1b[2Jb"], b"")]
    {
        let printed = outcome.stdout + &outcome.stderr;
        assert!(!printed.is_empty() && !printed.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{printed}");
    }
}

#[test]
fn no_name_becomes_a_command_of_a_ci_runner() {
    let snapshot = file("examples/story3.json");
    assert!(snapshot.contains("failed-run"));
    let name = "::error::x ##[error]y ".repeat(12);
    let named = snapshot.replace("failed-run", &name);
    let report = why(&named).stdout;
    assert!(report.lines().any(|line| line.trim_start().starts_with("\\::error::")), "{report}");
    assert!(!report.lines().any(|line| line.trim_start().starts_with("::") || line.contains("##[")), "{report}");
    let json = rayfit(&["why", "-", "--json"], named.as_bytes()).stdout;
    assert!(
        !json.contains("##[") && serde_json::from_str::<serde_json::Value>(&json).unwrap().to_string().contains(&name)
    );
}

#[test]
fn exit_zero_hides_only_the_status_of_findings() {
    for input in ["examples/story3.txt", "examples/story1.yaml"] {
        let (plain, zero) = (rayfit(&["why", input], b""), rayfit(&["why", input, "--exit-zero"], b""));
        assert_eq!((plain.status, zero.status, &plain.stdout), (1, 0, &zero.stdout));
    }
    rayfit(&["why", "no-such-file", "--exit-zero"], b"").assert_fails(2, "cannot read");
}

#[test]
fn what_a_chat_or_an_editor_adds_to_a_file_is_read_or_named() {
    let (problem, plan) = (file("examples/problem.json"), |text: String| rayfit(&["plan", "-"], text.as_bytes()));
    assert_eq!(plan(format!("```json\n{problem}```\n")).stdout, plan(problem.clone()).stdout);
    plan(format!("// mine\n{problem}")).assert_fails(2, "the problem: expected value at line 1");
    plan(problem.replace("]\n}", "],\n}")).assert_fails(2, "the problem: trailing comma");
    let snapshot = file("crates/cli/tests/fixtures/snapshot-v1.json");
    why(format!("// mine\n{snapshot}")).assert_fails(2, "damaged: expected value at line 1");
    for arguments in [&["check", "-"][..], &["plan", "examples/problem.json", "--prices", "-"]] {
        rayfit(arguments, b"```yaml\na: 1\n```\n").assert_fails(2, "line 1 is a Markdown fence");
        rayfit(arguments, "a:\u{a0}1\nb: 2\n".as_bytes()).assert_fails(2, "line 1 has a no-break space");
    }
}

#[test]
fn why_and_check_point_to_each_other() {
    rayfit(&["check", "examples/story3.txt"], b"").assert_fails(2, "`rayfit why` reads logs");
    rayfit(&["why", "examples"], b"").assert_fails(2, "check its configs with `rayfit check`");
}
