use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use rayfit_core::diagnose;
use rayfit_core::model::{Snapshot, Supply};

use crate::config::{self, File, Role};
use crate::kube::{self, Described};
use crate::limits::{self, Limit};
use crate::snapshot_file::{self, SnapshotError};
use crate::text::Facts;

/// Enough of a file's start to tell what it is.
const SNIFFED: usize = 1024;
/// Manifests are looked for this far into a file.
const SEARCHED: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("cannot read {file}: {source}")]
    Unreadable { file: String, source: io::Error },
    #[error("{file}: {source}")]
    Snapshot { file: String, source: SnapshotError },
    #[error("cannot read {}: {source}", .files.join(", "))]
    TooMuch { files: Vec<String>, source: Limit },
    #[error("{0} is a snapshot, which is complete by itself: give it alone, or with the cluster's manifest")]
    SnapshotAmongOthers(String),
    #[error("{0} is no manifest, and only a manifest can be read beside --address")]
    NotAManifest(String),
    #[error("{0} is a folder: name the logs in it, or check its configs with `rayfit check`")]
    Folder(String),
    #[error("{} {}", .files.join(", "), .what)]
    NothingToRead { files: Vec<String>, what: &'static str },
}

/// As UTF-8, where a byte-order mark says that it is something else.
pub(crate) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// The files given to one command, read in turn.
#[derive(Default)]
pub struct Inputs {
    /// Those that are not configs.
    files: Vec<String>,
    configs: Vec<File>,
    clusters: Vec<Supply>,
    /// The files that they came from.
    manifests: Vec<String>,
    snapshot: Option<(String, Snapshot)>,
    facts: Facts,
    pods: Vec<Described>,
    /// The start of each text, where a pod's log is looked for.
    logs: String,
    has_text: bool,
    has_binary: bool,
    is_sealed: bool,
}

impl Inputs {
    /// No path in what is read is followed.
    pub fn from_a_stranger() -> Self {
        Self { is_sealed: true, ..Self::default() }
    }

    pub fn read(&mut self, file: &str, bytes: impl Read) -> Result<(), InputError> {
        let unreadable = |source| InputError::Unreadable { file: file.to_owned(), source };
        let mut decoded = decoded(bytes);
        let mut start = Vec::new();
        let is_all = ((&mut decoded).take(SEARCHED).read_to_end(&mut start).map_err(unreadable)? as u64) < SEARCHED;
        let first = &start[..start.len().min(SNIFFED)];
        let is_snapshot = snapshot_file::is_start_of_one(first);
        self.has_text |= !first.trim_ascii().is_empty();
        self.has_binary |= first.contains(&0);
        if !is_snapshot {
            let role = if self.is_sealed { Role::Sealed } else { Role::Given };
            let text = File { role, ..File::read(file, &start[..]).map_err(unreadable)? };
            let (clusters, is_config) = config::in_paste(&text);
            self.manifests.extend((!clusters.is_empty()).then(|| file.to_owned()));
            self.clusters.extend(clusters);
            if is_config && is_all {
                self.configs.push(File { path: (file != "-").then(|| file.into()), ..text });
                return Ok(());
            }
            self.pods.extend(Some(kube::pods_in(&text)).filter(|pods| !pods.is_empty()));
            if (self.logs.len() as u64) < 8 * SEARCHED {
                self.logs.extend([&*text.text, "\n"]);
            }
        }
        self.files.push(file.to_owned());

        let whole = Cursor::new(start).chain(decoded);
        if !is_snapshot {
            return self.facts.scan(file, whole).map_err(unreadable);
        }
        let snapshot =
            snapshot_file::read(whole).map_err(|source| InputError::Snapshot { file: file.to_owned(), source })?;
        self.snapshot = Some((file.to_owned(), snapshot));
        Ok(())
    }

    pub fn configs(&self) -> &[File] {
        &self.configs
    }

    /// The configs, if there is nothing else.
    pub fn only_configs(&self) -> Option<&[File]> {
        self.files.is_empty().then_some(&self.configs)
    }

    /// Adds what the manifests say to a snapshot that is taken only once they are known to be all that was given.
    pub fn beside<E: From<InputError>>(self, take: impl FnOnce() -> Result<Snapshot, E>) -> Result<Snapshot, E> {
        if let Some(file) = self.files.first() {
            return Err(InputError::NotAManifest(file.clone()).into());
        }
        let mut snapshot = take()?;
        add_manifests(&mut snapshot, &self.clusters, &self.manifests)?;
        Ok(snapshot)
    }

    pub fn into_snapshot(self) -> Result<Snapshot, InputError> {
        let mut snapshot = match self.snapshot {
            Some((file, _)) if self.files.len() > 1 => return Err(InputError::SnapshotAmongOthers(file)),
            Some((_, snapshot)) => snapshot,
            None => {
                self.facts.into_snapshot().or((!self.pods.is_empty()).then(kube::without_ray)).ok_or_else(|| {
                    let what = match (self.has_text, self.has_binary, self.files.len()) {
                        (false, _, 1) => "is empty",
                        (_, true, 1) => "is not text",
                        (_, _, 1) => "has nothing about Ray's resources",
                        _ => "have nothing about Ray's resources",
                    };
                    InputError::NothingToRead { files: self.files.clone(), what }
                })?
            }
        };
        limits::check_snapshot(&snapshot)
            .map_err(|source| InputError::TooMuch { files: self.files.clone(), source })?;
        add_manifests(&mut snapshot, &self.clusters, &self.manifests)?;
        kube::add_described(&mut snapshot, &self.pods, &self.logs);
        Ok(snapshot)
    }
}

/// A manifest can state any figure too.
fn add_manifests(snapshot: &mut Snapshot, clusters: &[Supply], files: &[String]) -> Result<(), InputError> {
    if clusters.is_empty() {
        return Ok(());
    }
    diagnose::add_manifests(snapshot, clusters);
    let checked = snapshot.autoscaler.iter().try_for_each(limits::check_autoscaler);
    checked.map_err(|source| InputError::TooMuch { files: files.to_vec(), source })
}
