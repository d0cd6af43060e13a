use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn file(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

pub fn rayfit(arguments: &[&str], stdin: &[u8]) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rayfit"));
    command.args(arguments).current_dir(root()).env_clear();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command may exit without reading.
    let _ = child.stdin.take().unwrap().write_all(stdin);
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn why(text: impl AsRef<[u8]>) -> Outcome {
    rayfit(&["why", "-"], text.as_ref())
}

impl Outcome {
    #[track_caller]
    pub fn assert_fails(&self, status: i32, message: &str) {
        assert_eq!(
            (self.status, self.stdout.as_str(), self.stderr.lines().count()),
            (status, "", 1),
            "{}",
            self.stderr
        );
        assert!(self.stderr.contains(message), "{}", self.stderr);
    }
}
