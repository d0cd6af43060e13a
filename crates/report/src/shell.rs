//! The words of the commands that rayfit suggests, and the flags with which they reach the user's cluster.

use std::fmt;
use std::path::Path;

use rayfit_core::model::ResourceKind;
use rayfit_engine::kubernetes::Resource;

/// How the user named a cluster. It is displayed as rayfit's flags for it, each after a space.
#[derive(Clone, Default)]
pub struct ClusterFlags {
    address: Option<String>,
    resource: Option<Resource>,
    unset: Vec<&'static str>,
}

impl ClusterFlags {
    pub fn new(address: Option<&str>, resource: Option<&Resource>) -> Self {
        Self { address: address.map(without_password), resource: resource.cloned(), unset: Vec::new() }
    }

    /// Names the variables of the user's shell that would send `ray job` to another cluster.
    pub fn unsetting(self, variables: impl Iterator<Item = &'static str>) -> Self {
        Self { unset: variables.collect(), ..self }
    }

    /// Returns true if the cluster was named by a resource in Kubernetes.
    pub fn names_resource(&self) -> bool {
        self.resource.is_some()
    }

    /// Writes a command of `ray job` about one submission. Ray's command knows no Kubernetes, so `run` takes it there.
    pub fn job_command(&self, verb: &str, submission_id: &str) -> String {
        let (wrapper, flags) = match self.names_resource() {
            true => (format!("rayfit run{self} -- "), String::new()),
            false if self.unset.is_empty() => (String::new(), self.to_string()),
            false => (format!("env -u {} ", self.unset.join(" -u ")), self.to_string()),
        };
        match submission_id.starts_with('-') {
            true => format!("{wrapper}ray job {verb}{flags} -- {}", shell_word(submission_id)),
            false => format!("{wrapper}ray job {verb} {}{flags}", shell_word(submission_id)),
        }
    }

    /// Writes the command that asks a queue's history about a job. `--at` makes `why` ask the queue in RAY_ADDRESS.
    pub fn history_command(&self, job: &str, is_queue: bool) -> String {
        let source = match &self.address {
            _ if !is_queue => "--server QUEUE_URL".to_owned(),
            Some(address) => flag("--server", address),
            None => "--at now".to_owned(),
        };
        format!("rayfit why {} {source}", flag("--job", job))
    }

    /// Points each `kubectl` in a command at this cluster's Kubernetes, which may not be the current one.
    pub fn in_context(&self, command: &str) -> String {
        match command.trim_start_matches('(').starts_with("kubectl ") {
            true => command.replace("kubectl ", &format!("kubectl{} ", self.login())),
            false => command.to_owned(),
        }
    }

    fn login(&self) -> String {
        let flags = self.resource.iter().flat_map(|resource| resource.login.flags());
        flags.map(|(flag, value)| format!(" {flag} {}", shell_word(&value))).collect()
    }
}

impl fmt::Display for ClusterFlags {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(Resource { kind, name, login, .. }) = &self.resource {
            let name = login.namespace.as_ref().map_or(name.clone(), |namespace| format!("{namespace}/{name}"));
            write!(out, " {} {}{}", resource_flag(*kind), shell_word(&name), self.login())?;
        }
        self.address.iter().try_for_each(|address| write!(out, " --address {}", shell_word(address)))
    }
}

/// Puts placeholders for a URL's user and password. Without the address, a command would reach another cluster.
fn without_password(address: &str) -> String {
    let Some((login, host)) = address.rsplit_once('@') else { return address.to_owned() };
    let scheme = ["http://", "https://"].into_iter().find(|scheme| login.starts_with(scheme));
    format!("{}USER:PASSWORD@{host}", scheme.unwrap_or_default())
}

/// Returns the flag that names a resource of this kind.
pub fn resource_flag(kind: ResourceKind) -> &'static str {
    match kind {
        ResourceKind::RayCluster => "--cluster",
        ResourceKind::RayService => "--service",
        ResourceKind::RayJob => "--rayjob",
    }
}

/// Writes a flag with a user's value, which must not be taken for another flag.
pub fn flag(name: &str, value: &str) -> String {
    format!("{name}{}{}", if value.starts_with('-') { "=" } else { " " }, shell_word(value))
}

/// Writes a user's value as a command's last word, which must not be taken for a flag.
pub fn operand(value: &str) -> String {
    format!("{}{}", if value.starts_with('-') { "-- " } else { "" }, shell_word(value))
}

/// Quotes a text so that a shell takes it as one word.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&text.replace('\0', "")).map(Into::into).unwrap_or_default()
}

/// Returns the name that a file has once it is copied into the current folder.
pub fn file_name(path: &str) -> String {
    Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned()
}
