//! Serve's REST API, and the store for its applications' history.

mod local;
mod lock;

use std::path::Path;

use rayfit_core::model::Snapshot;
use rayfit_formats::app::Instance;

use crate::dashboard::Dashboard;
use crate::gcs::Gcs;
use crate::{Cluster, Error, Route};
use local::LocalStore;
use lock::Lock;

const HISTORY: &str = "serve-history";

pub struct Serve<'a> {
    dashboard: &'a Dashboard,
    gcs: Option<&'a Gcs>,
    local: Option<LocalStore>,
}

/// The right to write, for as long as it lasts.
pub struct Turn<'a> {
    serve: &'a Serve<'a>,
    lock: Option<&'a Lock>,
}

impl Cluster {
    pub async fn serve(&mut self, snapshot: &Snapshot) -> Result<Serve<'_>, Error> {
        self.dashboard().await?;
        let head = snapshot.nodes.iter().find(|node| node.is_head).and_then(|node| node.id.as_deref());
        let (dashboard, gcs) = match &self.route {
            Route::Gcs(gcs) => (self.beside.as_ref().ok_or(Error::NoDashboard)?, Some(gcs)),
            Route::Dashboard(dashboard) => (dashboard, None),
        };
        Ok(Serve { dashboard, gcs, local: head.and_then(LocalStore::of) })
    }
}

impl Serve<'_> {
    pub async fn instance(&self) -> Result<Instance, Error> {
        self.dashboard.serve_instance().await
    }

    /// The file that history goes to, unless it goes to the GCS.
    pub fn history_file(&self) -> Option<&Path> {
        self.local.as_ref().filter(|_| self.gcs.is_none()).map(|local| local.path.as_path())
    }

    /// What is stored where it would be saved, and then what this machine saved through the dashboard.
    pub async fn histories(&self) -> Result<[Vec<u8>; 2], Error> {
        let local = self.local.as_ref().map_or(Ok(Vec::new()), LocalStore::load)?;
        Ok(match self.gcs {
            Some(gcs) => [gcs.load(HISTORY).await?.into(), local],
            None => [local, Vec::new()],
        })
    }

    /// Runs `work` while no other rayfit writes.
    pub async fn in_turn<T>(&self, work: impl AsyncFnOnce(&Turn) -> T) -> Result<T, Error> {
        let Some(gcs) = self.gcs else {
            let _held = self.local()?.lock().await?;
            return Ok(work(&Turn { serve: self, lock: None }).await);
        };
        let _held = match self.local_in_use() {
            Some(local) => Some(local.lock().await?),
            None => None,
        };
        let lock = Lock::take(gcs).await?;
        let turn = Turn { serve: self, lock: Some(&lock) };
        let done = tokio::select! {
            done = work(&turn) => Ok(done),
            () = lock.beat(gcs) => Err(Error::Conflict),
        };
        lock.release(gcs).await;
        done
    }

    /// Once this machine has written through the dashboard, its file and its lock must keep up with the GCS's.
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

impl Turn<'_> {
    /// A writer that was paused for long has been passed by.
    async fn check(&self) -> Result<(), Error> {
        match self.lock.zip(self.serve.gcs) {
            Some((lock, gcs)) if !lock.is_held(gcs).await? => Err(Error::Conflict),
            _ => Ok(()),
        }
    }

    pub async fn save(&self, history: Vec<u8>) -> Result<(), Error> {
        self.check().await?;
        let Some(gcs) = self.serve.gcs else { return self.serve.local()?.save(&history) };
        self.serve.local_in_use().map_or(Ok(()), |local| local.save(&history))?;
        gcs.store(HISTORY, history.clone(), true).await?;
        if gcs.load(HISTORY).await? == history {
            Ok(())
        } else {
            Err(Error::Store("the GCS did not keep the saved config".to_owned()))
        }
    }

    pub async fn put(&self, body: String) -> Result<(), Error> {
        self.check().await?;
        self.serve.dashboard.put_serve_config(body).await
    }
}
