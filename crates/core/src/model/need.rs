//! What a whole job needs at once.

use serde::{Deserialize, Serialize};

use super::{Amount, Bundle, Kind, Request, Resources, Strategy, Workload, resource};

/// How the queue knows what a job needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NeedSource {
    Metadata,
    /// The command line, or the entrypoint's own resources.
    Entrypoint,
    /// The peak of the same entrypoint's last run. It is only an estimate.
    LastRun,
    #[default]
    Unknown,
}

/// All the groups and actors that a job holds together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Need {
    pub source: NeedSource,
    pub parts: Vec<Part>,
}

/// Equal placement groups, or equal actors. Its bundles are counted, since a queue holds thousands of these.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part {
    pub count: u64,
    pub bundles: Vec<(Bundle, u64)>,
    pub strategy: Strategy,
}

impl Part {
    /// Describes `count` equal requests.
    pub fn new(request: &Request, count: u64) -> Self {
        let bundles = request.runs().map(|(bundle, count)| (bundle.clone(), count as u64)).collect();
        Self { count, bundles, strategy: request.strategy }
    }

    /// Returns one of its requests.
    pub fn request(&self) -> Request {
        let bundles = self.bundles.iter().flat_map(|(bundle, count)| std::iter::repeat_n(bundle, *count as usize));
        Request::new(bundles.cloned().collect(), self.strategy)
    }

    /// Returns all of its requests, as a check takes them.
    pub fn workload(&self) -> Workload {
        let request = self.request();
        let kind = if request.bundles.len() == 1 { Kind::Actor } else { Kind::Group };
        Workload { min: self.count, max: self.count, ..Workload::once(kind, request) }
    }
}

impl Need {
    /// Returns each bundle, with how many of it the job has.
    pub fn bundles(&self) -> impl Iterator<Item = (&Bundle, u64)> {
        self.parts.iter().flat_map(|part| part.bundles.iter().map(|(bundle, count)| (bundle, count * part.count)))
    }

    /// Adds up one resource.
    pub fn amount(&self, name: &str) -> Amount {
        self.bundles().map(|(bundle, count)| bundle.resources.get(name).times(count)).sum()
    }

    /// Adds up the GPUs, which quotas count.
    pub fn gpus(&self) -> Amount {
        self.amount(resource::GPU)
    }

    /// Returns true if the job may take GPUs that nothing has told of. An entrypoint's own CPUs say nothing of its work.
    pub fn may_hide_gpus(&self) -> bool {
        matches!(self.source, NeedSource::Unknown | NeedSource::Entrypoint) && self.gpus().is_zero()
    }

    /// Adds up every resource.
    pub fn total(&self) -> Resources {
        let amounts = self
            .bundles()
            .flat_map(|(bundle, count)| bundle.resources.iter().map(move |(name, amount)| (name, amount.times(count))));
        amounts.collect()
    }

    /// Returns the resource that says most about it: a device, or else CPUs, or else any that it consumes.
    pub fn main_resource(&self) -> &str {
        let names = self.bundles().flat_map(|(bundle, _)| bundle.resources.names());
        names.min_by_key(|name| resource::rank(name)).unwrap_or(resource::CPU)
    }
}
