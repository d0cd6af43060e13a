use std::ops::Range;

use rayfit_core::model::{Demand, Inside, Kind, Request, Strategy};

use crate::group_names;
use crate::text::figures;
use crate::text::passage::Passage;

pub fn read(passage: &Passage, body: Range<usize>) -> Vec<Demand> {
    let mut demands = Vec::new();
    let work = regex!(r"(<DICT>):([0-9]+)\+pendingtasks/actors(?:\(([0-9]+)\+using)?");
    for found in passage.find(work, body.clone()) {
        let (Some(shape), Ok(count)) = (figures::dict(&found[1]), found[2].parse::<u64>()) else {
            continue;
        };
        let (resources, inside) = group_names::split(shape);
        let in_groups = found.get(3).and_then(|count| count.as_str().parse().ok()).unwrap_or(0).min(count);
        let demand = Demand {
            request: Request::single(resources.into()),
            locations: vec![passage.location(found.get_match().start())],
            ..Demand::default()
        };
        demands.push(Demand { count: count - in_groups, inside, ..demand.clone() });
        demands.push(Demand { count: in_groups, inside: Some(Inside::default()), ..demand });
    }
    let groups = regex!(r"((?:<DICT>\*[0-9]+,?)+)\(([A-Z_]+)\):([0-9]+)\+pendingplacement");
    for found in passage.find(groups, body) {
        let (Some(bundles), Some(strategy), Ok(count)) =
            (figures::bundles(&found[1]), Strategy::named(&found[2]), found[3].parse())
        else {
            continue;
        };
        let locations = vec![passage.location(found.get_match().start())];
        demands.push(Demand {
            kind: Kind::Group,
            request: Request::new(bundles, strategy),
            count,
            locations,
            ..Demand::default()
        });
    }
    // An empty shape is the probe behind `ready()`.
    demands.retain(|demand| demand.count > 0 && !demand.request.total().is_empty());
    demands
}
