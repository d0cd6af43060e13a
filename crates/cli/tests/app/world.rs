//! One server that answers as Ray's dashboard and as Kubernetes' API server, and keeps what is written to it.

use std::collections::VecDeque;
use std::io::Write;
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fs, thread};

use axum::body::Bytes;
use axum::http::{Method, StatusCode, Uri};
use serde_json::{Value, json};

const NODE: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

#[derive(Default)]
pub struct World {
    /// The resources of the only node.
    pub node: Value,
    /// The pod on which that node runs, at 10.0.0.1.
    pub pod: Option<&'static str>,
    /// The dashboard has not heard of that node yet, though the GCS lists it.
    pub is_node_new: bool,
    pub actors: Vec<Value>,
    pub tasks: Vec<Value>,
    /// What `ray status` prints.
    pub status: String,
    /// Serve's reply to a GET.
    pub serve: Value,
    /// How many configs Serve or the RayService has been given.
    pub writes: usize,
    /// After a write, Serve answers this many reads, and then only with this status.
    pub breaks_after_write: Option<(usize, StatusCode)>,
    /// Serve's next reads get these replies first.
    pub next_replies: VecDeque<Value>,
    /// Once it has answered the read that follows a write, Serve is shut down.
    pub shuts_down_after_write: bool,
    /// Calls whose path ends like this get status 500.
    pub failing_path: Option<&'static str>,
    pub service: Value,
    /// `None` where it may not be read.
    pub ray_cluster: Option<Value>,
    pub secret: Option<Value>,
}

impl World {
    pub fn with_gpus(count: u64) -> Self {
        let serve = json!({
            "applications": {},
            "http_options": {"host": "0.0.0.0", "port": 8000},
            "restores_unset_config_options": true,
        });
        Self { node: json!({"CPU": 16, "GPU": count}), serve, ..Self::default() }
    }

    /// An application whose code gives its one deployment, Model, a GPU for each replica.
    pub fn serving(mut self, name: &str, replicas: u64) -> Self {
        let options = json!({"num_cpus": 1, "num_gpus": 1});
        let model = json!({
            "status": "HEALTHY",
            "deployment_config": {"num_replicas": replicas, "ray_actor_options": options, "max_surge_percent": 0},
            "replicas": vec![json!({"state": "RUNNING"}); replicas as usize],
        });
        self.serve["applications"][name] =
            json!({"status": "RUNNING", "deployed_app_config": config(name), "deployments": {"Model": model}});
        (0..replicas).fold(self, |world, index| world.actor(&format!("SERVE_REPLICA::{name}#Model#{index}"), "ALIVE"))
    }

    /// An actor that asks for a CPU and a GPU.
    pub fn actor(mut self, name: &str, state: &str) -> Self {
        self.actors.push(json!({
            "actor_id": format!("{:032x}", self.actors.len() + 1),
            "name": name,
            "class_name": "Worker",
            "state": state,
            "node_id": (state == "ALIVE").then_some(NODE),
            "required_resources": {"CPU": 1, "GPU": 1},
        }));
        self
    }

    pub fn gpu_task(mut self) -> Self {
        let resources = json!({"GPU": 1});
        let task = json!({"task_id": "01", "type": "NORMAL_TASK", "state": "RUNNING", "node_id": NODE, "required_resources": resources});
        self.tasks.push(task);
        self
    }

    pub fn config_of(&mut self, name: &str) -> &mut Value {
        &mut self.serve["applications"][name]["deployed_app_config"]
    }

    pub fn start(self) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let world = Arc::new(Mutex::new(self));
        let shared = world.clone();
        let answer = async move |method: Method, uri: Uri, body: Bytes| {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            match shared.lock().unwrap().answer(&method, uri.path(), body) {
                Ok(reply) => (StatusCode::OK, reply.to_string()),
                Err(status) => {
                    (status, json!({"kind": "Status", "code": status.as_u16(), "reason": "NotFound"}).to_string())
                }
            }
        };
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                axum::serve(listener, axum::Router::new().fallback(answer)).await.unwrap();
            });
        });
        Server { url, world, folder: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    fn answer(&mut self, method: &Method, path: &str, body: Value) -> Result<Value, StatusCode> {
        let table = |rows: &[Value]| {
            let count = rows.len();
            let page = json!({"result": rows, "total": count, "num_after_truncation": count, "num_filtered": count});
            Ok(json!({"data": {"result": page}}))
        };
        match (method.as_str(), path) {
            _ if self.failing_path.is_some_and(|end| path.ends_with(end)) => Err(StatusCode::INTERNAL_SERVER_ERROR),
            (_, "/api/version") => Ok(json!({"ray_version": "2.61.0"})),
            (_, "/api/v0/nodes") => table(&[json!({
                "node_id": NODE,
                "node_ip": "10.0.0.1",
                "state": "ALIVE",
                "is_head_node": true,
                "resources_total": self.node,
            })]),
            _ if path.starts_with("/nodes/") && self.is_node_new => Ok(json!({"data": {"detail": {"raylet": {}}}})),
            _ if path.starts_with("/nodes/") => {
                Ok(json!({"data": {"detail": {"raylet": {"nodeId": NODE, "instanceId": self.pod}}}}))
            }
            (_, "/api/v0/actors") => table(&self.actors),
            (_, "/api/v0/tasks") => table(&self.tasks),
            (_, "/api/v0/placement_groups") => table(&[]),
            (_, "/api/jobs/") => Ok(json!([])),
            (_, "/api/cluster_status") => Ok(json!({"data": {"clusterStatus": self.status}})),
            ("GET", "/api/serve/applications/") => self.read_serve(),
            ("PUT", "/api/serve/applications/") => Ok(self.write_serve(&body)),
            ("PATCH", _) => {
                self.writes += 1;
                self.service["spec"]["serveConfigV2"] = body["spec"]["serveConfigV2"].clone();
                Ok(self.service.clone())
            }
            _ if path.contains("/rayservices/") => Ok(self.service.clone()),
            _ if path.contains("/rayclusters/") => self.ray_cluster.clone().ok_or(StatusCode::FORBIDDEN),
            ("GET", _) if path.contains("/secrets/") => self.secret.clone().ok_or(StatusCode::NOT_FOUND),
            _ if path.contains("/secrets") => Ok(self.secret.insert(body).clone()),
            _ => Err(StatusCode::FORBIDDEN),
        }
    }

    fn read_serve(&mut self) -> Result<Value, StatusCode> {
        match self.breaks_after_write.as_mut().filter(|_| self.writes > 0) {
            Some((0, status)) => return Err(*status),
            Some((reads, _)) => *reads -= 1,
            None => {}
        }
        let reply = self.next_replies.pop_front().unwrap_or_else(|| self.serve.clone());
        if self.shuts_down_after_write && self.writes > 0 {
            (self.serve, self.actors) = (json!({"applications": {}}), Vec::new());
        }
        Ok(reply)
    }

    /// Each application runs at once, with the deployments that it had. Serve drops a key that it does not know.
    fn write_serve(&mut self, body: &Value) -> Value {
        self.writes += 1;
        let old = std::mem::replace(&mut self.serve["applications"], json!({}));
        for config in body["applications"].as_array().unwrap() {
            let name = config["name"].as_str().unwrap();
            let mut config = config.clone();
            config.as_object_mut().unwrap().remove("no_such_key");
            let deployments = old[name].get("deployments").cloned().unwrap_or(json!({}));
            self.serve["applications"][name] =
                json!({"status": "RUNNING", "deployed_app_config": config, "deployments": deployments});
        }
        Value::Null
    }
}

pub fn config(name: &str) -> Value {
    json!({"name": name, "route_prefix": format!("/{name}"), "import_path": "models:app"})
}

pub struct Server {
    pub url: String,
    world: Arc<Mutex<World>>,
    folder: tempfile::TempDir,
    /// The environment of each command.
    pub variables: Vec<(&'static str, &'static str)>,
}

impl Server {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// `arguments` follow `rayfit app`, and are split at spaces.
    pub fn run(&self, arguments: &str, stdin: &[u8]) -> Outcome {
        self.run_any(&format!("app {arguments}"), stdin)
    }

    /// `arguments` follow `rayfit`.
    pub fn run_any(&self, arguments: &str, stdin: &[u8]) -> Outcome {
        let kubeconfig = json!({
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.url, "insecure-skip-tls-verify": true}}],
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        });
        let path = self.folder.path().join("kubeconfig");
        fs::write(&path, kubeconfig.to_string()).unwrap();
        let mut command = rayfit();
        command.args(arguments.split(' ')).current_dir(&self.folder);
        command.env("KUBECONFIG", path).env("XDG_STATE_HOME", self.folder.path()).envs(self.variables.clone());
        Outcome::of(command, stdin)
    }

    /// Another of rayfit's commands, through the dashboard and with JSON.
    pub fn command(&self, arguments: &str) -> Outcome {
        self.run_any(&format!("{arguments} --json --address {}", self.url), b"")
    }

    /// Through the dashboard, with JSON.
    pub fn app(&self, arguments: &str) -> Outcome {
        self.run(&format!("{arguments} --json --address {}", self.url), b"")
    }

    /// A change through the dashboard, agreed to and not waited for.
    pub fn change(&self, arguments: &str) -> Outcome {
        self.app(&format!("{arguments} --yes --no-wait --local-history"))
    }

    pub fn apply(&self, document: &Value, flags: &str) -> Outcome {
        let arguments = format!("apply - --yes --no-wait --local-history --json --address {} {flags}", self.url);
        self.run(arguments.trim_end(), document.to_string().as_bytes())
    }

    /// The history file's text.
    pub fn saved(&self) -> String {
        let files = fs::read_dir(self.folder.path().join("rayfit")).unwrap();
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }
}

pub fn rayfit() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rayfit"));
    command.env_clear();
    command
}

pub struct Outcome {
    pub status: i32,
    /// Null unless JSON was printed.
    pub json: Value,
    /// Both streams, on one line.
    pub text: String,
}

impl Outcome {
    pub fn of(mut command: Command, stdin: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command may exit without reading.
        let _ = child.stdin.take().unwrap().write_all(stdin);
        let output = child.wait_with_output().unwrap();
        let json = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self {
            status: output.status.code().unwrap(),
            json,
            text: text.split_whitespace().collect::<Vec<_>>().join(" "),
        }
    }

    #[track_caller]
    pub fn ends(&self, status: i32, outcome: &str) -> &Self {
        assert_eq!((self.status, self.json["outcome"].as_str()), (status, Some(outcome)), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    /// Exactly these findings, each as `severity code`.
    #[track_caller]
    pub fn finds(&self, expected: &[&str]) -> &Self {
        let verdict = |finding: &Value| format!("{} {}", finding["severity"], finding["code"]).replace('"', "");
        let found: Vec<String> = self.json["findings"].as_array().expect(&self.text).iter().map(verdict).collect();
        assert_eq!(found, expected, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(&self, part: &str) -> &Self {
        assert!(self.text.contains(part), "{part} is not in {}", self.text);
        self
    }

    #[track_caller]
    pub fn never_says(&self, part: &str) -> &Self {
        assert!(!self.text.contains(part), "{part} is in {}", self.text);
        self
    }
}
