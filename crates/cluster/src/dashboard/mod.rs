//! Reads a cluster through its dashboard alone, as over a port-forward.
//!
//! Free amounts are worked out from the holders: the dashboard's own JSON for them mangles resource names
//! under autoscaler v1, and is empty under v2.

mod client;
mod jobs_api;
mod listing;
mod measure;

use rayfit_core::model::{Gap, GroupState, Job, Kind, RayVersion, Snapshot, Source, Table};
use rayfit_formats::app::Instance;
use rayfit_formats::snapshot_file;
use rayfit_formats::state::deaths::MAX_FAILED_TASKS;
use rayfit_formats::state::jobs::JobRow;
use rayfit_formats::state::rows;
use rayfit_formats::state::tables::{Death, Progress, Tables};
use reqwest::{Method, Url};
use serde::Deserialize;

use crate::access::Access;
use crate::{Depth, Error, token};
use client::Client;
pub use jobs_api::JobsApi;
use listing::{ACTORS, Filter, GROUPS, MAX_ROWS, NODES, TASKS};

/// The Jobs API lists plain drivers too. The state API's list lacks times and runtime environments on old Ray.
const JOBS: &str = "api/jobs/";
/// Where a rayfit server with a queue gives its latest snapshot.
pub const SNAPSHOT_ROUTE: &str = "api/snapshot";
/// Where it takes a new one, with the jobs that have ended.
pub const ALL_JOBS_ROUTE: &str = "api/snapshot/all-jobs";
const SERVE: &str = "api/serve/applications/";

/// A client of one dashboard.
pub struct Dashboard {
    client: Client,
    version: Option<RayVersion>,
    /// It is a rayfit server that speaks the Jobs API, and nothing else of the dashboard's.
    pub is_queue: bool,
}

#[derive(Deserialize)]
struct Version {
    ray_version: String,
    /// Old Ray gives none.
    session_name: Option<String>,
    rayfit_version: Option<String>,
}

impl Dashboard {
    /// Checks that a dashboard answers at the URL, and finds the token if it wants one.
    pub async fn connect(url: &Url, access: &Access) -> Result<Self, Error> {
        let mut client = Client::new(url, access).await?;
        let mut version = client.get::<Version>("api/version", &[]).await;
        if matches!(version, Err(Error::TokenMissing { .. })) {
            client.token = Some(access.token(&client.address).await?);
            version = client.get("api/version", &[]).await;
        }
        client.deadline = access.deadlines.call;
        match version {
            Ok(Version { ray_version, rayfit_version, .. }) => {
                Ok(Self { client, version: RayVersion::parse(&ray_version), is_queue: rayfit_version.is_some() })
            }
            Err(Error::Failed { address, .. }) => Err(Error::NotRay {
                address,
                expected: "dashboard",
                hint: "that is usually on port 8265, and the GCS is given without http://",
            }),
            Err(error) => Err(error),
        }
    }

    /// Asks for the name that Ray gave this run of the cluster.
    pub async fn session_name(&self) -> Result<Option<String>, Error> {
        Ok(self.client.get::<Version>("api/version", &[]).await?.session_name)
    }

    /// Asks on which pod or machine a node runs, which the tables leave out.
    pub async fn instance_of(&self, node: &str) -> Result<Option<String>, Error> {
        let path = format!("nodes/{node}");
        // The dashboard would otherwise repeat its last answer once, however old that is.
        let reply: serde_json::Value = self.client.get(&path, &[("nocache", "1")]).await?;
        let raylet = &reply["data"]["detail"]["raylet"];
        // The dashboard also answers for a node that it has not heard of, and that says nothing of the node's pod.
        if raylet["nodeId"].is_null() {
            return Err(self.client.failed(&Method::GET, &path, "it does not know the node yet; try again".to_owned()));
        }
        Ok(raylet["instanceId"].as_str().map(str::to_owned))
    }

    /// Reads the snapshot that a rayfit server has taken.
    pub async fn servers_snapshot(&self, depth: Depth) -> Result<Snapshot, Error> {
        let route = if depth == Depth::AllJobs { ALL_JOBS_ROUTE } else { SNAPSHOT_ROUTE };
        let body = self.client.send(Method::GET, route, &[], None).await?;
        let (address, call) = (self.client.address.clone(), format!("GET /{route}"));
        let unreadable =
            |error: snapshot_file::SnapshotError| Error::Failed { address, call, reason: error.to_string() };
        Ok(Snapshot { is_through_queue: true, ..snapshot_file::read(&body[..]).map_err(unreadable)? })
    }

    /// Reads the cluster's state tables.
    pub async fn tables(&self, depth: Depth) -> Result<Tables, Error> {
        let snapshot = Snapshot {
            source: Source::Dashboard,
            ray_version: self.version,
            gaps: vec![Gap::DashboardOnly],
            ..Snapshot::default()
        };
        let mut tables = Tables { snapshot, ..Tables::default() };
        let client = &self.client;
        let (nodes, groups) = tokio::try_join!(NODES.read(client, &[]), GROUPS.read(client, &[]))?;
        let (actors, tasks, failed, status) = tokio::join!(
            ACTORS.read(client, &[]),
            TASKS.read(client, &["FINISHED", "FAILED"]),
            failed_tasks(client),
            self.status(),
        );
        tables.snapshot.taken_at = Some(client.clock().unwrap_or_else(crate::clock::now));
        let (actors, tasks) = (actors?, tables.or_gap(Table::Tasks, tasks));
        tables.snapshot.gaps.extend([nodes.1, groups.1, actors.1, tasks.1].into_iter().flatten());
        nodes.0.into_iter().for_each(|node| node.add_to(&mut tables));
        tables.groups = groups.0.into_iter().map(Into::into).collect();
        tables.actors = actors.0.into_iter().map(Into::into).collect();
        tasks.0.into_iter().filter_map(rows::Task::into_row).for_each(|task| tables.tasks.add(task));
        tables.tasks.failed = tables.deaths_or_gap(failed).into_iter().filter_map(rows::Task::into_failed).collect();
        self.add_deaths(&mut tables);
        if depth != Depth::Causes || tables.has_trouble() || tables.supervised_jobs().next().is_some() {
            let rows: Vec<JobRow> = tables.or_gap(Table::Jobs, client.get(JOBS, &[]).await);
            let present = rows.into_iter().filter(|row| !row.is_deleted());
            tables.set_jobs(present.map(|row| row.into_job(&|text| self.mask(text))).collect());
        }
        tables.keeps_ended_jobs = depth == Depth::AllJobs;
        if let Err(error) = &status {
            tables.snapshot.gaps.push(Gap::AutoscalerStatus { reason: error.to_string() });
        }
        add_status(&mut tables, status.unwrap_or_default());

        if (tables.needs_history() || depth.needs_history(&tables))
            && let Some(tasks) = TASKS.read_whole(client).await
        {
            let ended =
                tasks.into_iter().filter_map(rows::Task::into_row).filter(|task| task.progress == Progress::Ended);
            ended.for_each(|task| tables.tasks.add(task));
            tables.history_from = tables.snapshot.shows_all(Table::Actors).then_some(0);
        } else if tables.has_work_asked_by_actor() {
            add_creators(client, &mut tables).await;
        }
        Ok(tables)
    }

    fn mask(&self, text: &str) -> String {
        token::without_secrets(text, self.client.token.as_ref())
    }

    /// The dashboard does not list an actor's earlier workers, so its restarts are dated by the calls that they ended.
    fn add_deaths(&self, tables: &mut Tables) {
        let mask = |text: &str| self.mask(text);
        tables.infer_restarts();
        let restarts = tables.restarted_actors().flat_map(|(actor, _)| {
            tables.lost_calls(actor).into_iter().map(|call| Death::of_actor(actor, call.at, &call.message, &mask))
        });
        tables.deaths = restarts.collect();
        let actors = std::mem::take(&mut tables.actors);
        tables.add_deaths(&actors, &mask);
        tables.actors = actors;
    }

    /// Reads one submission.
    pub async fn submission(&self, id: &str) -> Result<Option<Job>, Error> {
        let row: Option<JobRow> = self.client.find(&job_path(id)).await?;
        let row = row.filter(|row| row.submission_id == id && !row.is_deleted());
        Ok(row.map(|row| row.into_job(&|text| self.mask(text))))
    }

    /// Asks the Jobs API to stop a submission that is running.
    pub async fn stop_job(&self, id: &str) -> Result<(), Error> {
        self.client.post(&format!("{}/stop", job_path(id))).await
    }

    /// Whether this is the dashboard of the cluster that has this node.
    pub async fn lists_node(&self, id: &str) -> Result<bool, Error> {
        Ok(NODES.find(&self.client, "node_id", id).await?.is_some())
    }

    /// Reads Serve's applications and its own options.
    ///
    /// A dashboard that fails to look up the controller answers as if Serve did not run. A config that was built on
    /// that answer would delete every application, so it is an error where the cluster `has_controller`.
    pub async fn serve_instance(&self, has_controller: bool) -> Result<Instance, Error> {
        let instance: Instance = self.client.get(SERVE, &[]).await?;
        if has_controller && !instance.has_started() {
            let reason = "it did not find Serve's controller, which has been started; try again".to_owned();
            return Err(Error::Failed { address: self.client.address.clone(), call: format!("GET /{SERVE}"), reason });
        }
        Ok(instance)
    }

    /// Replaces Serve's whole config.
    pub async fn put_serve_config(&self, json: String) -> Result<(), Error> {
        self.client.put(SERVE, json).await
    }

    /// Reads the text of `ray status`, which is all that both autoscalers offer here.
    async fn status(&self) -> Result<Snapshot, Error> {
        let reply: serde_json::Value = self.client.get("api/cluster_status", &[("format", "1")]).await?;
        let text = reply["data"]["clusterStatus"].as_str().unwrap_or_default();
        Ok(rayfit_formats::text::read("", text).unwrap_or_default())
    }
}

fn job_path(submission_id: &str) -> String {
    let segment: String = url::form_urlencoded::byte_serialize(submission_id.as_bytes()).collect();
    format!("{JOBS}{}", segment.replace('+', "%20"))
}

fn add_status(tables: &mut Tables, status: Snapshot) {
    let sorted = |mut bundles: Vec<_>| {
        bundles.sort();
        bundles
    };
    let printed = status.demands.iter().filter(|demand| demand.kind == Kind::Group);
    let printed: Vec<_> = printed
        .map(|demand| {
            (sorted(demand.request.bundles.iter().map(|b| b.resources.clone()).collect()), demand.request.strategy)
        })
        .collect();
    for group in
        tables.groups.iter_mut().filter(|group| matches!(group.state, GroupState::Pending | GroupState::Rescheduling))
    {
        let shapes = sorted(group.bundles.iter().map(|reservation| reservation.bundle.resources.clone()).collect());
        let mut strategies = printed.iter().filter(|(bundles, _)| *bundles == shapes).map(|(_, strategy)| *strategy);
        match strategies.next().filter(|first| strategies.all(|other| other == *first)) {
            Some(strategy) => group.strategy = strategy,
            None => drop(tables.unknown_strategies.insert(group.id.clone())),
        }
    }
    let snapshot = &mut tables.snapshot;
    // Its figures are up to 5 s older than the tables', so they only stand in for rows that are missing.
    if ![Table::Groups, Table::Actors, Table::Tasks].into_iter().all(|table| snapshot.shows_all(table)) {
        snapshot.sums = status.sums;
    }
    snapshot.autoscaler = status.autoscaler;
    if let Some(autoscaler) = &mut snapshot.autoscaler {
        autoscaler.failures.iter_mut().for_each(|failure| failure.locations.clear());
        snapshot.gaps.push(Gap::NodeTypes);
    }
}

/// Reads some of the failed tasks. Actors' are read apart, because a job that is stopped leaves thousands of plain ones.
async fn failed_tasks(client: &Client) -> Result<Vec<rows::Task>, Error> {
    let read = async |test| {
        let is_failed = Filter { key: "state", test: "=", value: "FAILED" };
        let of_kind = Filter { key: "type", test, value: "NORMAL_TASK" };
        TASKS.read_some(client, &[is_failed, of_kind], MAX_FAILED_TASKS.into()).await
    };
    let (plain, of_actors) = tokio::try_join!(read("="), read("!="))?;
    Ok(plain.into_iter().chain(of_actors).collect())
}

/// Reads which task created each running actor. The dashboard shows that only in the row of the finished constructor.
async fn add_creators(client: &Client, tables: &mut Tables) {
    let is_constructor = Filter { key: "type", test: "=", value: "ACTOR_CREATION_TASK" };
    let is_finished = Filter { key: "state", test: "=", value: "FINISHED" };
    let constructors = TASKS.read_some(client, &[is_constructor, is_finished], MAX_ROWS).await.unwrap_or_default();
    for task in constructors.into_iter().filter_map(rows::Task::into_row) {
        if let Some(actor) = task.actor {
            tables.tasks.constructors.entry(actor).or_insert((task.parent_task, None));
        }
    }
}
