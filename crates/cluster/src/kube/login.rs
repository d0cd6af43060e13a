//! From the kubeconfig, or else the pod's own account, to a client.

use std::io::{IsTerminal, stdin};
use std::path::PathBuf;
use std::time::Duration;

use kube::client::retry::RetryPolicy;
use kube::client::{AuthError, ClientBuilder};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tower::buffer::BufferLayer;
use tower::retry::RetryLayer;

use crate::error::root_cause;

const MAX_RETRIES: u32 = 3;
const MAX_QUEUED: usize = 64;

/// kubectl's flags that choose an API server and a namespace. Each is `None` for the kubeconfig's own choice.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Login {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub namespace: Option<String>,
}

impl Login {
    /// Returns the flags, with their values, that take kubectl or rayfit to the same API server.
    pub fn flags(&self) -> impl Iterator<Item = (&'static str, String)> {
        let kubeconfig = self.kubeconfig.as_ref().map(|path| path.to_string_lossy().into_owned());
        let given = [("--context", self.context.clone()), ("--kubeconfig", kubeconfig)];
        given.into_iter().filter_map(|(flag, value)| Some((flag, value?)))
    }
}

/// Reads the kubeconfig, or else the pod's account, and returns true with the latter. A kubeconfig that is there and
/// wrong must not send a change to the pod's own cluster instead.
pub async fn config(login: &Login) -> Result<(Config, bool), String> {
    use KubeconfigError::{CurrentContextNotSet, FindPath, Parse, ReadConfig};
    let options = KubeConfigOptions { context: login.context.clone(), ..KubeConfigOptions::default() };
    let read = match &login.kubeconfig {
        Some(path) => async { Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await }.await,
        None => Config::from_kubeconfig(&options).await,
    };
    let is_chosen = login.context.is_some() || login.kubeconfig.is_some();
    match read {
        Ok(config) => Ok((config, false)),
        Err(error @ (FindPath | ReadConfig(..) | CurrentContextNotSet)) if !is_chosen => match Config::incluster() {
            Ok(config) => Ok((config, true)),
            Err(_) => Err(format!("there is no usable kubeconfig ({error}), and this is not a pod")),
        },
        // The parser quotes the lines around the fault, and those may hold a token.
        Err(Parse(error)) => {
            let line = error.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default();
            Err(format!("the kubeconfig is malformed{line}"))
        }
        Err(error) => Err(error.to_string()),
    }
}

/// This runs the kubeconfig's login command, which at a terminal may be waiting for its user.
pub async fn client(mut config: Config, deadline: Duration) -> Result<Client, String> {
    // The library's own retries outlast any deadline, so an overloaded server would pass for a silent one.
    config.default_retry = false;
    let has_command = config.auth_info.exec.is_some() || config.auth_info.auth_provider.is_some();
    let patience = if has_command && !stdin().is_terminal() { deadline } else { Duration::MAX };
    let (sender, built) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || drop(sender.send(ClientBuilder::try_from(config))));
    let Ok(Ok(builder)) = tokio::time::timeout(patience, built).await else {
        return Err(format!("the kubeconfig's login command did not finish within {} s", deadline.as_secs_f64()));
    };
    let retries = RetryPolicy::new(Duration::from_millis(100), Duration::from_secs(1), MAX_RETRIES, true);
    let retries = RetryLayer::new(retries.map_err(|error| error.to_string())?);
    let builder = builder.map_err(|error| cause(&error))?;
    Ok(builder.with_layer(&BufferLayer::new(MAX_QUEUED)).with_layer(&retries).build())
}

/// Words a client's error. What a login command prints on standard output is a credential, and is never repeated.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let mut chain = std::iter::successors(Some(error), |error| error.source());
    let fault = match chain.find_map(|error| error.downcast_ref()) {
        Some(AuthError::AuthExecStart(error)) => format!("cannot be run: {error}"),
        Some(AuthError::AuthExecRun { cmd, out }) => format!("{cmd} failed with {}", out.status),
        Some(AuthError::AuthExecParse(_)) => "printed no credential".to_owned(),
        _ => return root_cause(error),
    };
    format!("the kubeconfig's login command {fault}")
}
