//! Which borrowers to stop, so that a job can have its team's quota.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::admission::Cluster;
use super::submission::Submission;
use super::teams::Teams;
use crate::model::Amount;
use crate::model::resource::GPU;

/// The search for a smaller set looks at this many sets, and solves this many of them.
const MAX_SETS: usize = 20_000;
const MAX_SOLVED: usize = 100;

/// Returns the fewest occupants whose end lets the job in, beside those that are ending already. Of equally few it
/// chooses the lowest priorities, and then the latest to have started. Returns `None` if no borrowers would do.
pub fn victims(cluster: &Cluster, teams: &Teams, job: &Submission, team: &str) -> Option<Vec<usize>> {
    let occupants = &cluster.occupants;
    let (ending, staying): (Vec<usize>, Vec<usize>) = (0..occupants.len()).partition(|&at| occupants[at].is_ending);
    let mut used = BTreeMap::from([(team, job.need.gpus())]);
    staying.iter().for_each(|&at| *used.entry(occupants[at].team).or_default() += occupants[at].charge(GPU));
    let borrowed = |team: &str| teams.quota(team).map_or(Amount::ZERO, |quota| used[team] - quota);
    let gpus = |at: usize| occupants[at].passing_gpus();

    let may_go = |&at: &usize| {
        let is_outranked = |it: &Submission| occupants[at].team != team || it.priority <= job.priority;
        let may_yield = occupants[at].submission.is_some_and(|it| it.run().is_some() && is_outranked(it));
        may_yield && occupants[at].is_preemptible() && !gpus(at).is_zero() && !borrowed(occupants[at].team).is_zero()
    };
    let mut borrowers: Vec<usize> = staying.into_iter().filter(may_go).collect();
    borrowers.sort_by_key(|&at| {
        occupants[at].submission.map(|it| (it.priority, Reverse((occupants[at].admitted_at, it.number))))
    });

    // A team loses jobs only while it is above its quota, so all but its largest victim must leave it there.
    let is_fair = |set: &[usize]| {
        set.iter().all(|&one| {
            let of_team = set.iter().filter(|&&at| occupants[at].team == occupants[one].team).map(|&at| gpus(at));
            of_team.clone().sum::<Amount>() - of_team.max().unwrap_or_default() < borrowed(occupants[one].team)
        })
    };
    let total = job.need.total();
    let has_totals = |set: &[usize]| cluster.has_totals_without(&total, &[&ending, set].concat());
    let makes_room =
        |set: &[usize]| has_totals(set) && cluster.admits(&job.need, &cluster.without(&[&ending, set].concat()));
    if borrowers.is_empty() || !makes_room(&borrowers) {
        return None;
    }
    if makes_room(&[]) {
        return Some(Vec::new());
    }

    let sets = (1..=borrowers.len()).flat_map(|size| combinations(&borrowers, size)).take(MAX_SETS);
    let fewest = sets.filter(|set| has_totals(set) && is_fair(set)).take(MAX_SOLVED).find(|set| makes_room(set));
    fewest.or_else(|| {
        // With many borrowers, the largest are taken until they are enough, and those that prove needless are spared.
        borrowers.sort_by_key(|&at| Reverse(gpus(at)));
        let mut set = Vec::new();
        for &borrower in &borrowers {
            set.push(borrower);
            if !is_fair(&set) {
                set.pop();
            } else if makes_room(&set) {
                return Some(without_needless(set, makes_room));
            }
        }
        None
    })
}

fn without_needless(mut set: Vec<usize>, is_enough: impl Fn(&[usize]) -> bool) -> Vec<usize> {
    for position in (0..set.len()).rev() {
        let spared = set.remove(position);
        if !is_enough(&set) {
            set.insert(position, spared);
        }
    }
    set
}

/// Returns each choice of `size` items, with those that have the earliest items first.
fn combinations(items: &[usize], size: usize) -> impl Iterator<Item = Vec<usize>> {
    let next = move |positions: &Vec<usize>| {
        let moved = (0..size).rfind(|&at| positions[at] < items.len() - size + at)?;
        Some(positions[..moved].iter().copied().chain((positions[moved] + 1..).take(size - moved)).collect())
    };
    std::iter::successors(Some(Vec::from_iter(0..size)), next)
        .map(|positions| positions.iter().map(|&at| items[at]).collect())
}
