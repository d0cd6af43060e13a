use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::run::Outcome;

pub type Reply = (u16, Vec<u8>);

pub const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// It is also a proxy to itself.
pub struct Api {
    pub url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Api {
    /// `answer` is given the path and query. With `None` the server stalls.
    pub fn new(answer: impl Fn(&str) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let api = Self { url: format!("http://{}", listener.local_addr().unwrap()), asked: Arc::default() };
        let shared = Arc::new((answer, api.asked.clone()));
        let serve = move |mut caller: &TcpStream| {
            let lines = BufReader::new(caller).lines().map_while(Result::ok);
            for line in lines.filter(|line| line.ends_with(" HTTP/1.1")) {
                shared.1.lock().unwrap().push(line.clone());
                let is_tunnel = line.starts_with("CONNECT");
                let reply = if is_tunnel { Some((200, Vec::new())) } else { shared.0(line.split(' ').nth(1).unwrap()) };
                let Some((status, body)) = reply else { continue };
                let head = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n", body.len());
                let _ = caller.write_all(&[head.as_bytes(), &body].concat());
            }
        };
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(&caller));
            }
        });
        api
    }

    pub fn holding(cluster: Value, pods: Vec<Value>, events: Vec<Value>) -> Self {
        Self::new(move |path| match path {
            _ if path.contains("/log?") => Some((200, Vec::new())),
            _ if path.contains("/pods") => page(&pods, ""),
            _ if path.contains("/events") => page(&events, ""),
            _ => found(&cluster),
        })
    }

    pub fn times_asked(&self, part: &str) -> usize {
        self.asked.lock().unwrap().iter().filter(|line| line.contains(part)).count()
    }

    pub fn kubeconfig(&self, user: &Value) -> String {
        let config = json!({
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.url, "insecure-skip-tls-verify": true}}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        config.to_string()
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        run_with(&self.kubeconfig(&json!({})), arguments, &[])
    }

    /// The report, on one line.
    pub fn why(&self) -> String {
        let outcome = self.run(&["why", "--cluster", "demo"]);
        (outcome.stdout + &outcome.stderr).split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

pub fn run_with(kubeconfig: &str, arguments: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, kubeconfig).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rayfit"));
    command.args(arguments).env_clear().env("KUBECONFIG", file.path()).envs(variables.iter().copied());
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn found(object: &Value) -> Option<Reply> {
    Some((200, object.to_string().into()))
}

pub fn page(items: &[Value], next: &str) -> Option<Reply> {
    found(&json!({"metadata": {"continue": next}, "items": items}))
}

pub fn cluster(replicas: u64) -> Value {
    let template = json!({"spec": {"containers": [{"name": "ray"}]}});
    let workers = json!([{"groupName": "gpu", "replicas": replicas, "template": template}]);
    json!({
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"name": "demo", "namespace": "default", "uid": "now", "creationTimestamp": LONG_AGO},
        "spec": {"headGroupSpec": {"template": template}, "workerGroupSpecs": workers},
    })
}

pub fn worker(name: &str, status: Value) -> Value {
    let labels = json!({"ray.io/group": "gpu", "ray.io/node-type": "worker"});
    json!({"metadata": {"name": name, "labels": labels, "creationTimestamp": LONG_AGO}, "status": status})
}

pub fn running(is_ready: bool) -> Value {
    json!({"phase": "Running", "containerStatuses": [{"name": "ray", "ready": is_ready, "state": {"running": {}}}]})
}

/// It has no address, so no GCS is looked for.
pub fn head() -> Value {
    let mut head = worker("head", running(true));
    head["metadata"]["labels"] = json!({"ray.io/group": "headgroup", "ray.io/node-type": "head"});
    head
}
