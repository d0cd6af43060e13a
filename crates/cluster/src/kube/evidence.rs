//! Reads what may explain missing and unready pods: submitters, events, Kueue's Workloads and logs.
//!
//! Each list is read once for all the clusters, and only if one of them needs it. A read that fails becomes a gap.

use std::collections::{BTreeSet, HashMap};

use futures_util::{StreamExt, stream};
use http::Request;
use kube::api::ListParams;
use rayfit_core::model::Gap;
use rayfit_formats::kube::{Event, JOB_LABEL, Owner, Pod, Seen};

use super::lists::CORE;
use super::{Kubernetes, Scope};
use crate::Error;

const MAX_LOGS: usize = 16;
const LOGS_AT_ONCE: usize = 32;

/// Describes a read that has failed.
pub(super) fn gap(what: &str, error: &Error) -> Gap {
    Gap::Kubernetes { what: what.to_owned(), reason: error.reason() }
}

impl Kubernetes {
    /// Adds the evidence to each cluster that is in trouble.
    pub(super) async fn add_evidence(&self, scope: Scope, all: &mut [Seen]) {
        self.add_submitters(scope, all).await;
        let mut troubled: Vec<&mut Seen> = all.iter_mut().filter(|seen| seen.has_trouble()).collect();
        if !troubled.is_empty() {
            self.add_events(scope, &mut troubled).await;
            self.add_workloads(scope, &mut troubled).await;
            self.add_logs(&mut troubled).await;
        }
    }

    async fn add_submitters(&self, scope: Scope, all: &mut [Seen]) {
        let awaits = |seen: &&mut Seen| seen.owner.as_ref().is_some_and(Owner::awaits_submitter);
        let waiting: Vec<&mut Seen> = all.iter_mut().filter(awaits).collect();
        let names: BTreeSet<&str> = waiting.iter().flat_map(|seen| &seen.owner).map(Owner::name).collect();
        if names.is_empty() {
            return;
        }
        let pods = self.pods(scope, &format!("{JOB_LABEL} in ({})", Vec::from_iter(names).join(","))).await;
        for seen in waiting {
            let Some(job) = &seen.owner else { continue };
            let is_its =
                |pod: &&Pod| pod.job() == job.name() && pod.metadata.namespace.as_deref() == Some(job.namespace());
            match &pods {
                Ok(pods) => seen.submitters = pods.iter().filter(is_its).cloned().collect(),
                Err(error) => seen.gaps.push(gap("submitter pods", error)),
            }
        }
    }

    async fn add_events(&self, scope: Scope, troubled: &mut [&mut Seen]) {
        // Within one namespace, names are enough.
        let place = |namespace: &str| if scope == Scope::Namespace { String::new() } else { namespace.to_owned() };
        let mut readers = HashMap::<(String, String), Vec<usize>>::new();
        for (index, seen) in troubled.iter().enumerate() {
            for name in seen.subjects() {
                let namespace = place(seen.cluster.namespace().unwrap_or_default());
                readers.entry((namespace, name.to_owned())).or_default().push(index);
            }
        }
        let readers_of = |event: &Event| readers.get(&(place(event.subject().0), event.subject().1.to_owned()));
        let is_kept = |event: &Event| readers_of(event).is_some();
        match self.list(scope, (CORE, "events", "Event"), ListParams::default(), is_kept).await {
            Ok(events) => {
                for event in events {
                    readers_of(&event).into_iter().flatten().for_each(|&at| troubled[at].events.push(event.clone()));
                }
            }
            Err(error) => troubled.iter_mut().for_each(|seen| seen.gaps.push(gap("events", &error))),
        }
    }

    async fn add_workloads(&self, scope: Scope, troubled: &mut [&mut Seen]) {
        let held: Vec<_> = troubled.iter_mut().filter(|seen| seen.cluster.awaits_kueue()).collect();
        if held.is_empty() {
            return;
        }
        let workloads = self.workloads(scope, |workload| held.iter().any(|seen| workload.is_for(&seen.cluster))).await;
        for seen in held {
            match &workloads {
                Ok(workloads) => seen.workload = workloads.iter().find(|it| it.is_for(&seen.cluster)).cloned(),
                Err(error) => seen.gaps.push(gap("Workloads", error)),
            }
        }
    }

    /// Reads one log for each group and container, since a group's pods are usually stuck alike.
    async fn add_logs(&self, troubled: &mut [&mut Seen]) {
        let mut wanted = Vec::new();
        for (index, seen) in troubled.iter().enumerate() {
            let mut kinds = BTreeSet::new();
            let unready = seen.pods.iter().flatten().filter(|pod| !pod.is_ready() && !pod.is_deleted());
            let obstacles = unready.filter_map(|pod| Some((index, pod, pod.obstacle()?)));
            wanted.extend(obstacles.filter(|(_, pod, at)| kinds.insert((pod.group(), *at))).take(MAX_LOGS));
        }
        let read =
            async |(index, pod, at): (usize, &Pod, _)| (index, pod.metadata.name.clone(), self.log(pod, at).await);
        let logs: Vec<_> = stream::iter(wanted).map(read).buffer_unordered(LOGS_AT_ONCE).collect().await;
        let mut has_gap = BTreeSet::new();
        for (index, pod, log) in logs {
            match log {
                Ok(log) => drop(troubled[index].logs.insert(pod, log)),
                Err(error) if has_gap.insert(index) => troubled[index].gaps.push(gap("logs", &error)),
                Err(_) => {}
            }
        }
    }

    async fn log(&self, pod: &Pod, (container, is_previous): (&str, bool)) -> Result<String, Error> {
        let (name, namespace) = (&pod.metadata.name, pod.metadata.namespace.as_ref().unwrap_or(&self.namespace));
        let query = format!("container={container}&previous={is_previous}&tailLines=200&limitBytes=1000000");
        let request = Request::get(format!("{CORE}/namespaces/{namespace}/pods/{name}/log?{query}")).body(Vec::new());
        let read = async {
            match self.client.request_text(request.map_err(kube::Error::HttpError)?).await {
                // A log is any bytes, and the limit may cut a character in two.
                Err(kube::Error::FromUtf8(error)) => Ok(String::from_utf8_lossy(error.as_bytes()).into_owned()),
                text => text,
            }
        };
        self.call("reading a log", ("log of pod", name), read).await
    }
}
