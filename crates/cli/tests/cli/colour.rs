//! Colour follows the terminal and `NO_COLOR`.
#![cfg(unix)]

use std::process::{Command, Stdio};

use crate::run::{rayfit, root};

fn on_a_terminal(arguments: &[&str], no_color: &str) -> String {
    let mut python = Command::new("python3");
    python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", env!("CARGO_BIN_EXE_rayfit")]).args(arguments);
    python.env("TERM", "xterm").env("NO_COLOR", no_color).env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE");
    String::from_utf8(python.current_dir(root()).stdin(Stdio::null()).output().unwrap().stdout).unwrap()
}

#[test]
fn reports_help_and_errors_lose_only_their_colour() {
    for arguments in [
        &["why", "examples/story3.txt"][..],
        &["check", "examples/story1.yaml"],
        &["explain", "busy"],
        &["why", "--help"],
        &["why", "--no-such-flag"],
    ] {
        let (coloured, plain) = (on_a_terminal(arguments, ""), on_a_terminal(arguments, "1"));
        assert!(coloured.contains('\x1b'), "{arguments:?}");
        assert_eq!(anstream::adapter::strip_str(&coloured).to_string(), plain);
        let piped = rayfit(arguments, b"");
        assert!(!(piped.stdout + &piped.stderr).contains('\x1b'), "{arguments:?}");
    }
    let failure = on_a_terminal(&["why", "no-such-file"], "1");
    assert!(failure.starts_with("error: ") && !failure.contains('\x1b'), "{failure}");
}
