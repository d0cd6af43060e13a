//! Asks Ray's own autoscaler for nodes. It reads one list for the whole cluster, which users' programs also write.

use std::collections::BTreeMap;

use rayfit_cluster::Error;
use rayfit_cluster::clock::now;
use rayfit_core::model::{Bundle, Need, Resources, Snapshot};
use rayfit_core::queue::{self, Trials};
use serde::{Deserialize, Serialize};

use super::runs::Ray;

const KEY: &str = "queue-floor";

type List = Vec<(Bundle, u64)>;

/// What the queue has done to the list. It is in the GCS, so that a server which was killed can undo it.
#[derive(Default, Serialize, Deserialize)]
struct Written {
    /// The list is the queue's if it is one of these: the one being written, and the one before.
    own: Vec<List>,
    /// What another program had asked for.
    replaced: List,
}

/// Keeps the list in step with the waiting jobs.
#[derive(Default)]
pub struct Floor {
    trials: Trials,
    /// The GCS is known to have no list of the queue's.
    is_withdrawn: bool,
}

impl Floor {
    /// Asks for the nodes that the wanted jobs need beside what is promised, or puts back what was asked before.
    ///
    /// Another program's list is replaced only while the nodes in use meet it. Returns true if it has written the list.
    pub async fn update(
        &mut self,
        ray: &Ray<'_>,
        snapshot: &Snapshot,
        promised: &Need,
        wanted: &[(String, Need)],
    ) -> Result<bool, Error> {
        let Some(autoscaler) = snapshot.autoscaler.as_ref().filter(|_| !wanted.is_empty() || !self.is_withdrawn) else {
            return Ok(false);
        };
        let written: Written = serde_json::from_slice(&ray.gcs.load(KEY).await?).unwrap_or_default();
        let current = &autoscaler.request_resources;
        let is_own = written.own.iter().any(|own| is_same(own, current));
        let others = if is_own { written.replaced } else { current.clone() };

        // rayfit's autoscaler reads the queue itself.
        let is_rayfits = ray.gcs.load_record().await?.is_some_and(|record| record.is_current(now()));
        let ids: Vec<&str> = wanted.iter().filter(|_| !is_rayfits).map(|(id, _)| id.as_str()).collect();
        let chosen = self.trials.choose(&ids, snapshot, now());
        let needs = wanted.iter().filter(|(id, _)| chosen.contains(&id.as_str())).map(|(_, need)| need);
        let needs: Vec<&Need> = [promised].into_iter().chain(needs).collect();
        let own = Some(queue::floor(snapshot, &needs)).filter(|own| !own.is_empty() && !chosen.is_empty());
        let own = own.filter(|_| queue::is_implied(snapshot, &others));

        self.is_withdrawn = false;
        match own {
            Some(own) if is_same(&own, current) => return Ok(false),
            Some(own) => {
                let lists = [Some(own.clone()), is_own.then(|| current.clone())].into_iter().flatten().collect();
                let written = serde_json::to_vec(&Written { own: lists, replaced: others }).unwrap_or_default();
                ray.gcs.store(KEY, written, true).await?;
                ray.gcs.request_resources(ray.session, &own).await?;
            }
            None => {
                if is_own {
                    ray.gcs.request_resources(ray.session, &others).await?;
                }
                if !written.own.is_empty() {
                    ray.gcs.delete(KEY).await?;
                }
                self.is_withdrawn = true;
                return Ok(is_own);
            }
        }
        Ok(true)
    }
}

/// Compares the amounts alone, since one of Ray's autoscalers keeps no selectors.
fn is_same(a: &List, b: &List) -> bool {
    fn counts(list: &List) -> BTreeMap<&Resources, u64> {
        let mut counts = BTreeMap::new();
        list.iter().for_each(|(bundle, count)| *counts.entry(&bundle.resources).or_default() += count);
        counts
    }
    counts(a) == counts(b)
}
