//! How much rayfit reads. Each limit is far above what clusters have, and keeps a refusal quick and small.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;
use rayfit_core::model::{Autoscaler, Bundle, Snapshot};

/// A max size or count. It is also the error for exceeding that max.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it has more than {} {what}, which is the limit", .max / .unit)]
pub struct Limit {
    max: u64,
    unit: u64,
    what: &'static str,
}

pub const FILE: Limit = Limit::mebibytes(32, "MiB");
pub const SNAPSHOT: Limit = Limit::mebibytes(256, "MiB");
pub const LINE: Limit = Limit::mebibytes(64, "MiB in one line");
pub const STATUS: Limit = Limit::mebibytes(16, "MiB in one `ray status`");
pub const TOKEN: Limit = Limit::mebibytes(1, "MiB");
pub const EMBEDDED_YAML: Limit = Limit::mebibytes(4, "MiB of YAML in one string");
pub const PYTHON: Limit = Limit::mebibytes(1, "MiB of Python");
pub const ALL_PYTHON: Limit = Limit::mebibytes(16, "MiB of Python");
pub const FOLDER: Limit = Limit::mebibytes(256, "MiB of YAML and JSON");
pub const FILES: Limit = Limit::of(20_000, "YAML and JSON files");

pub const YAML_VALUES: Limit = Limit::of(1_000_000, "values");
pub const DOCUMENTS: Limit = Limit::of(100_000, "YAML documents");
pub const JSON_VALUES: Limit = Limit::of(4_000_000, "values");
pub const SNAPSHOT_VALUES: Limit = Limit::of(10_000_000, "values");
pub const SNAPSHOT_ROWS: Limit = Limit::of(500_000, "entries in one list");

pub const CONFIG_VALUES: Limit = Limit::of(2_000_000, "values, with the configs before it");
pub const ENTRIES: Limit = Limit::of(10_000, "entries in one map of names");
pub const FAULTS: Limit = Limit::of(10_000, "mistakes");
pub const PAIRS: Limit = Limit::of(200_000, "pairs of a bundle and a cluster to try it on");

pub const NODES: Limit = Limit::of(20_000, "nodes");
pub const PODS: Limit = Limit::of(20_000, "described pods");
pub const NODE_TYPES: Limit = Limit::of(10_000, "node types");
pub const COUNT: Limit = Limit::of(1_000_000_000, "requests or nodes in one count");
pub const BUNDLES: Limit = Limit::of(100_000, "bundles in one group");
pub const NAMES: Limit = Limit::of(1_000, "resources in one bundle");
pub const AMOUNTS: Limit = Limit::of(1_000_000, "amounts in all its bundles");

pub const SCRIPT: Limit = Limit::of(131_072, "bytes in one script");
pub const SCRIPT_BRACKETS: Limit = Limit::of(24, "brackets inside one another in a script");
pub const SCRIPT_CALLS: Limit = Limit::of(32, "functions, scripts and strings inside one another");
pub const SCRIPT_WORK: Limit = Limit::mebibytes(64, "MiB of work to expand a script");
pub const LAUNCHES: Limit = Limit::of(100, "frameworks' commands in one script");
pub const COMMAND_BUNDLES: Limit = Limit::of(16_384, "bundles and actors in one command");

pub const SUBMISSION: Limit = Limit::mebibytes(1, "MiB");
pub const PACKAGE: Limit = Limit::mebibytes(100, "MiB");
pub const PACKAGES: Limit = Limit::mebibytes(20_480, "MiB of packages");
pub const QUEUED_JOBS: Limit = Limit::of(20_000, "jobs that have not ended");
pub const TEAMS: Limit = Limit::mebibytes(1, "MiB");

impl Limit {
    const fn of(max: u64, what: &'static str) -> Self {
        Self { max, unit: 1, what }
    }

    const fn mebibytes(max: u64, what: &'static str) -> Self {
        Self { max: max << 20, unit: 1 << 20, what }
    }

    /// Returns the max, in bytes for a size.
    pub fn max(self) -> u64 {
        self.max
    }

    /// Fails if `count` is above the limit.
    pub fn check(self, count: impl TryInto<u64>) -> Result<(), Self> {
        if count.try_into().is_ok_and(|count| count <= self.max) { Ok(()) } else { Err(self) }
    }

    /// Reads an input to its end. Fails once it passes the limit, so the input may be endless.
    pub fn read(self, input: impl Read) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.check(input.take(self.max + 1).read_to_end(&mut bytes)?)?;
        Ok(bytes)
    }

    /// Reads a file of limited size as UTF-8, or in the encoding that its byte-order mark names.
    pub fn read_text(self, path: &Path) -> io::Result<String> {
        Ok(UTF_8.decode(&self.read(File::open(path)?)?).0.into_owned())
    }

    /// Checks the number of values in JSON before it is parsed, by counting the `{`, `[` and `,` that precede them.
    pub(crate) fn check_json(self, json: &[u8]) -> Result<(), Self> {
        self.check(b"{[,".iter().map(|&mark| memchr::memchr_iter(mark, json).count()).sum::<usize>())
    }
}

impl From<Limit> for io::Error {
    fn from(limit: Limit) -> Self {
        Self::new(io::ErrorKind::FileTooLarge, limit)
    }
}

/// What a bundle counts towards [`AMOUNTS`].
pub(crate) fn amounts(bundle: &Bundle) -> u64 {
    let selected = bundle.selectors.iter().flat_map(|selector| &selector.0).map(|each| each.values.len());
    (bundle.resources.names().count().max(1) + selected.sum::<usize>()) as u64
}

/// Checks the number of bundles in a group, and of resources in each.
pub(crate) fn check_bundles(bundles: &[Bundle]) -> Result<(), Limit> {
    BUNDLES.check(bundles.len())?;
    bundles.iter().try_for_each(|bundle| NAMES.check(bundle.resources.names().count()))
}

/// Checks the sizes and counts in a snapshot that comes from a file, and so can state any figure.
pub(crate) fn check_snapshot(snapshot: &Snapshot) -> Result<(), Limit> {
    NODES.check(snapshot.nodes.len())?;
    for demand in &snapshot.demands {
        check_bundles(&demand.request.bundles)?;
        COUNT.check(demand.waiters.iter().map(|waiter| waiter.count).fold(demand.count, u64::max))?;
    }
    snapshot.groups.iter().try_for_each(|group| BUNDLES.check(group.bundles.len()))?;
    snapshot.autoscaler.iter().try_for_each(check_autoscaler)
}

/// Checks the number of node types, and the counts of nodes and requests, in an autoscaler's state.
pub(crate) fn check_autoscaler(autoscaler: &Autoscaler) -> Result<(), Limit> {
    NODE_TYPES.check(autoscaler.node_types.len())?;
    autoscaler.node_types.iter().try_for_each(|kind| COUNT.check(kind.min))?;
    autoscaler.starting.iter().try_for_each(|starting| COUNT.check(starting.count))?;
    autoscaler.request_resources.iter().try_for_each(|(_, count)| COUNT.check(*count))
}
