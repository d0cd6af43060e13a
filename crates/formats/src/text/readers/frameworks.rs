//! vLLM, verl and NeMo RL.

use rayfit_core::model::{Resources, Strategy};

use super::{amount, group, raylet, sum, work};
use crate::text::passage::Passage;
use crate::text::tally::{Column, Tally};
use crate::text::{Facts, figures};

pub fn read(passage: &Passage, facts: &mut Facts) {
    for (found, at) in passage.all(regex!(r"seconds\.specs=\[(<DICTS>)")) {
        figures::bundles(&found[1])
            .into_iter()
            .for_each(|bundles| facts.ask(group(bundles, Some(Strategy::Pack), at.clone())));
    }
    for (found, at) in passage.all(regex!(r"Currentnodehasno([A-Z]+)available\.current_node_resource=(<DICT>)")) {
        let (Some(demand), Some(free)) = (work(&format!("{{{}:1}}", &found[1]), at), Column::complete(&found[2]))
        else {
            continue;
        };
        let node = raylet::remember(facts, Tally { free, ..Tally::default() });
        facts.ask_at(demand, Some(node));
    }
    let asked = |name: &str, count: &str| Resources::from_iter([(name, amount(count))]);
    for (found, at) in passage.all(regex!(r"Totalavailable([A-Z]+)s(<NUM>)islessthantotaldesired[A-Z]+s(<NUM>)")) {
        facts.cluster.free.set(&found[1], amount(&found[2]));
        facts.ask(sum(asked(&found[1], passage.name(found.get(3).map_or(0..0, |count| count.range()))), at));
    }
    let totals = [
        regex!(r"parallelsize\(([0-9]+)\)exceedsavailable([A-Z]+)s\(([0-9]+)\)"),
        regex!(r"Requested([0-9]+)([A-Z]+)s,butonly(<NUM>)areavailableinthecluster"),
    ];
    for (found, at) in totals.into_iter().flat_map(|pattern| passage.all(pattern)) {
        facts.cluster.total.set(&found[2], amount(&found[3]));
        facts.ask(sum(asked(&found[2], &found[1]), at));
    }
}
