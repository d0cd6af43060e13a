//! Changing one Serve application and no other: read, plan, solve, save, write, wait.

mod change;
mod placement;
mod wait;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use rayfit_cluster::kube::RayService;
use rayfit_cluster::serve::Serve;
use rayfit_cluster::{Cluster, Depth};
use rayfit_core::model::Snapshot;
use rayfit_formats::app::{Application, History, Instance, Service};

pub use change::{Change, Intent};
pub use placement::{causes, obstacles};
pub use wait::{Ending, Wanted, wait, wait_until_deleted};
pub use write::{Written, write};

use crate::args::app::App;
use crate::commands::{kube, live};
use crate::failure::Failure;

/// Changes go to the RayService if there is one. The cluster then only says what is in effect.
pub struct Target {
    cluster: Option<Cluster>,
    service: Option<RayService>,
}

#[derive(Default)]
pub struct State {
    pub applications: BTreeMap<String, Application>,
    pub history: History,
    /// Where the history is, if not with the cluster.
    pub history_file: Option<String>,
    pub snapshot: Option<Snapshot>,
    pub instance: Option<Instance>,
    pub service: Option<Service>,
}

impl Target {
    pub async fn connect(args: &App) -> Result<Self, Failure> {
        let Some(service) = &args.service else {
            if args.namespace.is_some() || args.context.is_some() {
                return Err(Failure::Usage("--namespace and --context go with --service".to_owned()));
            }
            return Ok(Self { cluster: Some(live::connect(&args.live()).await?), service: None });
        };
        let (api, name) = kube::connect(service, args.namespace.as_deref(), args.context.as_deref(), None).await?;
        let service = Some(RayService::new(api, name));
        let cluster = if args.address.is_some() { Some(live::connect(&args.live()).await?) } else { None };
        Ok(Self { cluster, service })
    }

    /// For after a question, during which the connection may lapse. A plan is no word on another cluster.
    pub async fn renew(&mut self, args: &App, planned_from: &State) -> Result<(), Failure> {
        *self = Self::connect(args).await?;
        let (Some(cluster), Some(before)) = (&mut self.cluster, &planned_from.snapshot) else { return Ok(()) };
        let head = |snapshot: &Snapshot| snapshot.nodes.iter().find(|node| node.is_head).map(|node| node.id.clone());
        if head(&cluster.snapshot(Depth::Nodes).await?) != head(before) {
            return Err(Failure::Refused(
                "another head now answers at that address, so nothing was written".to_owned(),
            ));
        }
        Ok(())
    }

    pub async fn read(&mut self) -> Result<State, Failure> {
        let mut state = State::default();
        if let Some(cluster) = &mut self.cluster {
            let snapshot = state.snapshot.insert(cluster.snapshot(Depth::Causes).await?);
            let serve = cluster.serve(snapshot).await?;
            state.applications = state.instance.insert(serve.instance().await?).applications(Some(snapshot));
            if self.service.is_none() {
                state.history = history_of(&serve).await?;
                state.history_file = serve.history_file().map(|path| path.display().to_string());
            }
        }
        if let Some(resource) = &self.service {
            let running = std::mem::take(&mut state.applications);
            state.applications =
                state.service.insert(resource.get().await?).applications().map_err(Failure::refused)?;
            for (name, application) in &mut state.applications {
                let Some(live) = running.get(name) else { continue };
                *application = Application { config: application.config.take(), ..live.clone() };
            }
            state.history = match resource.history().await {
                // Someone who may only view can still list.
                Err(rayfit_cluster::Error::Rejected { .. }) => History::default(),
                stored => History::read(stored?.bytes()).map_err(Failure::refused)?,
            };
        }
        Ok(state)
    }
}

/// An application that this machine stopped through the dashboard is found through the GCS too.
async fn history_of(serve: &Serve<'_>) -> Result<History, Failure> {
    let [own, local] = serve.histories().await?.map(|bytes| History::read(&bytes));
    let mut history = own.map_err(Failure::refused)?;
    for (name, revisions) in local.unwrap_or_default().applications {
        let last_saved = history.of(&name).last().map(|last| last.saved_at.clone());
        for revision in revisions.into_iter().filter(|revision| Some(&revision.saved_at) > last_saved.as_ref()) {
            history.record(&name, revision);
        }
    }
    Ok(history)
}

impl State {
    /// Deployed or saved.
    pub fn names(&self) -> BTreeSet<&String> {
        self.applications.keys().chain(self.history.applications.keys()).collect()
    }

    pub fn unknown(&self, name: &str) -> Failure {
        let names = self.names();
        let known = if names.is_empty() {
            "there are none".to_owned()
        } else {
            format!("there is {}", crate::report::phrases::and(names))
        };
        Failure::Usage(format!("there is no application {name}; {known}"))
    }
}

fn config_of<'a>(applications: &'a BTreeMap<String, Application>, name: &str) -> Option<&'a serde_json::Value> {
    applications.get(name)?.config.as_ref()
}

pub fn new_configs(changes: &[Change]) -> Wanted {
    changes.iter().map(|change| (change.name.clone(), change.after.clone())).collect()
}
