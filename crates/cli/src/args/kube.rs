//! The flags that name a cluster in Kubernetes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rayfit_cluster::kube::Login;
use rayfit_core::model::ResourceKind;
use rayfit_engine::kubernetes::Resource;

use crate::failure::Failure;

const HEADING: &str = "Kubernetes";

#[derive(clap::Args, Clone, Default)]
pub struct Kube {
    /// This RayCluster, reached through the API server
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_parser = resource, global = true, help_heading = HEADING)]
    pub cluster: Option<String>,
    /// The same for this RayService's cluster
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_parser = resource, global = true, help_heading = HEADING)]
    pub service: Option<String>,
    /// The same for this RayJob's cluster
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_parser = resource, global = true, help_heading = HEADING)]
    pub rayjob: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = name, global = true, help_heading = HEADING)]
    pub namespace: Option<String>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, global = true, help_heading = HEADING)]
    pub context: Option<String>,
    /// The kubeconfig [default: KUBECONFIG, else ~/.kube/config, else this pod's account]
    #[arg(long, value_name = "FILE", global = true, help_heading = HEADING)]
    pub kubeconfig: Option<PathBuf>,
    /// For `rayfit mcp`: an agent has named the resource, so it is not sent this machine's token
    #[arg(long, hide = true, global = true)]
    pub named_by_agent: bool,
}

/// The ids of the flags that name a resource, for `conflicts_with_all`.
pub const RESOURCE: [&str; 3] = ["cluster", "service", "rayjob"];

impl Kube {
    fn named(&self) -> impl Iterator<Item = (ResourceKind, &String)> {
        let kinds = [ResourceKind::RayCluster, ResourceKind::RayService, ResourceKind::RayJob];
        let names = [&self.cluster, &self.service, &self.rayjob];
        kinds.into_iter().zip(names).filter_map(|(kind, name)| Some((kind, name.as_ref()?)))
    }

    pub fn names_resource(&self) -> bool {
        self.named().next().is_some()
    }

    pub fn login(&self) -> Login {
        Login { kubeconfig: self.kubeconfig.clone(), context: self.context.clone(), namespace: self.namespace.clone() }
    }

    /// Returns the resource that the flags name, if they name one.
    pub fn named_resource(&self) -> Result<Option<Resource>, Failure> {
        match self.named().collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [(kind, name)] => self.locate(kind, name).map(Some),
            _ => Err(Failure::Usage("give only one of --cluster, --service and --rayjob".to_owned())),
        }
    }

    /// Does the same for a command that has no use for kubectl's flags without a resource.
    pub fn resource(&self) -> Result<Option<Resource>, Failure> {
        let resource = self.named_resource()?;
        if resource.is_none() && self.login() != Login::default() {
            return Err(Failure::Usage(
                "--namespace, --context and --kubeconfig go with --cluster, --service or --rayjob; `rayfit why \
                 --namespace N` looks at them all"
                    .to_owned(),
            ));
        }
        Ok(resource)
    }

    /// Joins a `[NAMESPACE/]NAME` with the other flags.
    pub fn locate(&self, kind: ResourceKind, resource: &str) -> Result<Resource, Failure> {
        let (namespace, name) = match resource.split_once('/') {
            Some((own, _)) if self.namespace.as_ref().is_some_and(|flag| flag != own) => {
                return Err(Failure::Usage(format!("{resource} and --namespace name different namespaces")));
            }
            Some((own, name)) => (Some(own.to_owned()), name),
            None => (self.namespace.clone(), resource),
        };
        let login = Login { namespace, ..self.login() };
        Ok(Resource { kind, name: name.to_owned(), login, follows_active: false, is_named: !self.named_by_agent })
    }
}

pub fn resource(text: &str) -> Result<String, &'static str> {
    text.splitn(2, '/').try_for_each(|part| name(part).map(drop)).map(|()| text.to_owned())
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_name = text.starts_with(char::is_alphanumeric)
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte));
    is_name.then(|| text.to_owned()).ok_or("a name in Kubernetes has lower-case letters, digits and hyphens")
}

/// Returns true if the program was started as `kubectl rayfit`.
pub fn is_kubectl_plugin() -> bool {
    std::env::args_os().next().is_some_and(|program| Path::new(&program).file_stem() == Some("kubectl-rayfit".as_ref()))
}

/// Moves kubectl's flags from before the command to after it, since kubectl's users write them in either place.
pub fn with_command_first(mut words: Vec<OsString>) -> Vec<OsString> {
    const FLAGS: [&str; 4] = ["-n", "--namespace", "--context", "--kubeconfig"];
    let mut command = 1;
    while let Some(word) = words.get(command).and_then(|word| word.to_str()) {
        command += match word {
            _ if FLAGS.contains(&word) => 2,
            _ if FLAGS.iter().any(|flag| word.starts_with(flag)) || ["-A", "--all-namespaces"].contains(&word) => 1,
            _ => break,
        };
    }
    if command < words.len() {
        words[1..=command].rotate_right(1);
    }
    words
}
