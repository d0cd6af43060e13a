//! Serve's REST API, and the store for its applications' history.

mod local;

use std::fs::File;
use std::path::Path;

use rayfit_core::model::Snapshot;
use rayfit_formats::app::Instance;

use crate::Error;
use crate::dashboard::Dashboard;
use crate::gcs::Gcs;
use local::LocalStore;

const HISTORY: &str = "serve-history";

/// Serve on one cluster, with the places where its history is kept.
pub struct Serve<'a> {
    dashboard: &'a Dashboard,
    gcs: Option<&'a Gcs>,
    local: Option<LocalStore>,
    has_controller: bool,
}

impl<'a> Serve<'a> {
    /// The id of the snapshot's head node names this machine's history file.
    pub(crate) fn new(dashboard: &'a Dashboard, gcs: Option<&'a Gcs>, snapshot: &Snapshot) -> Self {
        let head = snapshot.nodes.iter().find(|node| node.is_head).and_then(|node| node.id.as_deref());
        Self { dashboard, gcs, local: head.and_then(LocalStore::of), has_controller: snapshot.has_serve_controller() }
    }

    /// Reads Serve's applications and its own options.
    pub async fn instance(&self) -> Result<Instance, Error> {
        self.dashboard.serve_instance(self.has_controller).await
    }

    /// Does the same after a write that Serve has taken, which starts its controller if there was none.
    pub async fn started_instance(&self) -> Result<Instance, Error> {
        self.dashboard.serve_instance(true).await
    }

    /// Returns the file that history goes to, unless it goes to the GCS.
    pub fn history_file(&self) -> Option<&Path> {
        self.local.as_ref().filter(|_| self.gcs.is_none()).map(|local| local.path.as_path())
    }

    /// Reads the history from where it would be saved, and then what this machine saved through the dashboard.
    pub async fn histories(&self) -> Result<[Vec<u8>; 2], Error> {
        let local = self.local.as_ref().map_or(Ok(Vec::new()), LocalStore::load)?;
        Ok(match self.gcs {
            Some(gcs) => [gcs.load(HISTORY).await?.into(), local],
            None => [local, Vec::new()],
        })
    }

    /// Returns the GCS, unless only the dashboard is reached.
    pub fn gcs(&self) -> Option<&Gcs> {
        self.gcs
    }

    /// Locks this machine's history file if a write would touch it. The lock lasts until the file is dropped.
    pub async fn lock_history_file(&self) -> Result<Option<File>, Error> {
        let local = if self.gcs.is_some() { self.local_in_use() } else { Some(self.local()?) };
        match local {
            Some(local) => local.lock().await.map(Some),
            None => Ok(None),
        }
    }

    /// Saves the history, and reads it back.
    pub async fn save_history(&self, history: Vec<u8>) -> Result<(), Error> {
        let Some(gcs) = self.gcs else { return self.local()?.save(&history) };
        self.local_in_use().map_or(Ok(()), |local| local.save(&history))?;
        gcs.store(HISTORY, history.clone(), true).await?;
        if gcs.load(HISTORY).await? == history {
            Ok(())
        } else {
            Err(Error::Store("the GCS did not keep the saved config".to_owned()))
        }
    }

    /// Replaces Serve's whole config.
    pub async fn put(&self, body: String) -> Result<(), Error> {
        self.dashboard.put_serve_config(body).await
    }

    /// Returns the history file if it exists. Once this machine has written through the dashboard, its file and its
    /// lock must keep up with the GCS's.
    fn local_in_use(&self) -> Option<&LocalStore> {
        self.local.as_ref().filter(|local| local.path.exists())
    }

    fn local(&self) -> Result<&LocalStore, Error> {
        self.local.as_ref().ok_or_else(|| {
            Error::Store(
                "there is no folder to save history in; set XDG_STATE_HOME, or give the GCS's address".to_owned(),
            )
        })
    }
}
