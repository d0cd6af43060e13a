//! Runs one of rayfit's own commands for a tool. In a process of its own, a call can be cancelled at any point.

use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use rayfit_engine::kubernetes::Resource;
use rayfit_report::shell::resource_flag;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::args::Mcp;
use crate::failure::Failure;

const LONGEST_CALL: Duration = Duration::from_secs(120);

/// The flags with which the server was started. A tool takes no address, since rayfit would send Ray's token there.
pub struct Defaults {
    /// These name the cluster, unless it is the local one or that of RAY_ADDRESS.
    pub cluster: Call,
    pub names_cluster: bool,
    pub resource: Option<Resource>,
    /// These say how to reach Kubernetes.
    pub login: Call,
    pub history: Call,
}

/// The arguments and the standard input of a command.
#[derive(Clone, Default)]
pub struct Call {
    pub words: Vec<OsString>,
    pub input: String,
}

impl Defaults {
    pub fn new(args: &Mcp) -> Result<Self, Failure> {
        let kube = &args.live.kube;
        let timeout = args.live.timeout.map(|timeout| format!("{}ms", timeout.as_millis()));
        let base = Call::default().flag("--timeout", timeout);
        let login =
            base.clone().flag("--context", kube.context.as_ref()).flag("--kubeconfig", kube.kubeconfig.as_ref());
        let resource = kube.named_resource()?;
        let cluster = match resource.clone() {
            Some(Resource { kind, name, login: own, .. }) => {
                login.clone().flag(resource_flag(kind), Some(name)).flag("--namespace", own.namespace)
            }
            None => base,
        };
        let history = Call::default().flag("--state", args.history.state.as_ref());
        Ok(Self {
            cluster: cluster.flag("--address", args.live.address.as_ref()),
            names_cluster: args.live.is_named(),
            resource,
            login,
            history: history.flag("--server", args.history.server.as_ref()),
        })
    }
}

impl Call {
    /// Adds a flag and its value as one word, so that no value is taken for a flag.
    pub fn flag(mut self, name: &str, value: Option<impl Into<OsString>>) -> Self {
        self.words.extend(value.map(|value| OsString::from_iter([name.into(), "=".into(), value.into()])));
        self
    }

    pub fn switch(mut self, name: &str, is_on: bool) -> Self {
        self.words.extend(is_on.then(|| name.into()));
        self
    }

    /// Adds files, and text that the command reads as one more.
    pub fn inputs(mut self, files: Vec<String>, text: Option<String>) -> Self {
        let as_path = |file: String| if file.starts_with('-') { format!("./{file}") } else { file };
        self.words.extend(files.into_iter().map(as_path).map(OsString::from));
        Self { words: self.switch("-", text.is_some()).words, input: text.unwrap_or_default() }
    }

    /// Returns the report as JSON and as text, or else the command's message.
    pub async fn run(self, command: &str) -> Result<(Value, String), String> {
        let too_long = |_| format!("rayfit {command} was stopped after {} s", LONGEST_CALL.as_secs());
        let printed = tokio::time::timeout(LONGEST_CALL, self.output(command)).await.map_err(too_long)?;
        let printed = printed.map_err(|error| format!("rayfit {command} could not be run: {error}"))?;
        let mut report: Value =
            serde_json::from_slice(&printed).map_err(|_| format!("rayfit {command} gave no answer"))?;
        match report.as_object_mut().and_then(|fields| fields.remove("text")) {
            Some(Value::String(text)) => Ok((report, text)),
            _ => Err(report["error"].as_str().unwrap_or_default().to_owned()),
        }
    }

    async fn output(self, command: &str) -> io::Result<Vec<u8>> {
        let mut program = Command::new(env::current_exe()?);
        program.args([command, "--json", "--with-text"]).args(self.words);
        let mut child = program.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let stdin = child.stdin.take();
        // A command that refuses its arguments reads no input, and says so itself.
        let write = async move { stdin?.write_all(self.input.as_bytes()).await.ok() };
        Ok(tokio::join!(write, child.wait_with_output()).1?.stdout)
    }
}
