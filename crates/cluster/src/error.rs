use std::time::Duration;

/// Why a call to Ray, Kubernetes or a local node failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0} is not an address; give the GCS as HOST:PORT or the dashboard as http://HOST:PORT")]
    BadAddress(String),
    #[error(
        "ray:// is Ray Client, which shows no cluster state; give the GCS as {host}:6379 or the dashboard as http://{host}:8265"
    )]
    ClientAddress { host: String },
    #[error("several Ray clusters run here ({}); choose one with --address", .0.join(", "))]
    SeveralClusters(Vec<String>),
    #[error("RAY_USE_TLS is on, but {0}")]
    Tls(String),
    #[error(
        "no Ray cluster runs on this machine; give --address, set RAY_ADDRESS, or pass a saved `ray status` as a file"
    )]
    NoCluster,
    #[error("cannot reach {address}: {reason}")]
    Unreachable { address: String, reason: String },
    #[error("{address} did not answer within {} s; check the address, or raise --timeout", .deadline.as_secs_f64())]
    Silent { address: String, deadline: Duration },
    #[error("{address} does not answer as Ray's {expected} does; {hint}")]
    NotRay { address: String, expected: &'static str, hint: &'static str },
    #[error("{address} needs a token, and there is none in RAY_AUTH_TOKEN, RAY_AUTH_TOKEN_PATH or ~/.ray/auth_token")]
    TokenMissing { address: String },
    #[error("{address} refused the token from {origin}")]
    TokenRefused { address: String, origin: String },
    #[error("cannot use the token from {origin}: {reason}")]
    TokenUnusable { origin: String, reason: String },
    #[error("another cluster now answers at that address")]
    Replaced,
    #[error(
        "this needs the GCS, since the dashboard cannot remove a group, scale, queue, or show all the work in a group; give the GCS as --address HOST:6379, or on Kubernetes name the cluster with --cluster"
    )]
    NeedsGcs,
    #[error(
        "that address is rayfit's queue, which has only the Jobs API; give the GCS as --address HOST:6379, with the cluster's token and not a user's"
    )]
    OnlyQueue,
    #[error("the cluster runs no dashboard")]
    NoDashboard,
    #[error(
        "the dashboard at {address} belongs to another cluster; forward this cluster's dashboard to that port, or give its URL as --address"
    )]
    ForeignDashboard { address: String },
    #[error("another writer came first")]
    Conflict,
    #[error("{0}")]
    Store(String),
    #[error("{what} was refused: {reason}")]
    Rejected { what: String, reason: String },
    #[error("cannot use Kubernetes: {0}")]
    Kubeconfig(String),
    #[error("there is no {kind} {name}")]
    NoResource { kind: &'static str, name: String },
    #[error("{kind} {name} has no cluster yet: {reason}")]
    NoClusterYet { kind: &'static str, name: String, reason: String },
    #[error("RayJob {name} has ended as {ending}, and its cluster is gone{}", .message.as_ref().map(|it| format!(": {it}")).unwrap_or_default())]
    JobEnded { name: String, ending: String, message: Option<String> },
    #[error("no head pod is running")]
    NoHeadPod,
    #[error("the head pod was not found, since the pods could not be listed: {0}")]
    NoPodList(String),
    #[error("cannot forward a port of pod {pod}: {reason}")]
    NoTunnel { pod: String, reason: String },
    #[error("RayCluster {cluster} needs a token, and {reason}; name the cluster, and give its token in RAY_AUTH_TOKEN")]
    TokenUnread { cluster: String, reason: String },
    #[error("the GCS does not list the head pod as its head yet")]
    HeadPodNotListed,
    #[error("the Ray cluster at that address is not {name}; check --address")]
    WrongCluster { name: String },
    #[error("there is no `ray` on the PATH; install it with `pip install 'ray[default]'`")]
    NoRay,
    #[error(
        "Ray cannot be started with a token, so anyone who reaches this machine could run code on it. Tokens need Ray 2.52 or later; to start without one, set RAY_AUTH_MODE=disabled. `ray get-auth-token --generate` failed with: {0}"
    )]
    NoAuthentication(String),
    #[error("cannot use port {port}: {reason}; choose others with --port and --dashboard-port")]
    Port { port: u16, reason: String },
    #[error("the head is not running: {0}")]
    HeadEnded(String),
    #[error("{address} failed to answer {call}: {reason}")]
    Failed { address: String, call: String, reason: String },
}

impl Error {
    /// Whether the cluster answered, and the action could not be done.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::NeedsGcs
                | Self::OnlyQueue
                | Self::Replaced
                | Self::ForeignDashboard { .. }
                | Self::Conflict
                | Self::Store(_)
                | Self::Rejected { .. }
                | Self::NoClusterYet { .. }
                | Self::JobEnded { .. }
                | Self::HeadEnded(_)
        )
    }

    /// Whether asking again later may help.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Silent { .. } | Self::Failed { .. } | Self::NoTunnel { .. })
    }

    /// Returns the server's own words for a refusal, and otherwise the whole message.
    pub fn reason(&self) -> String {
        if let Self::Rejected { reason, .. } = self { reason.clone() } else { self.to_string() }
    }

    /// Whether the user gave something unusable, as opposed to the cluster being out of reach.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::BadAddress(_)
                | Self::ClientAddress { .. }
                | Self::SeveralClusters(_)
                | Self::Tls(_)
                | Self::Kubeconfig(_)
                | Self::NoResource { .. }
                | Self::WrongCluster { .. }
                | Self::NoRay
                | Self::NoAuthentication(_)
                | Self::Port { .. }
        )
    }
}

/// Returns the innermost cause, which is the one that means something to a user.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    root.to_string()
}
