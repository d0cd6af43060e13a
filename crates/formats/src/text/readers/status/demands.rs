use std::ops::Range;

use rayfit_core::model::{Demand, Inside, Kind, Request, Strategy};

use crate::group_names;
use crate::limits::Limit;
use crate::text::figures::{self, Expander};
use crate::text::passage::Passage;

pub fn read(passage: &Passage, body: Range<usize>, expander: &mut Expander) -> Result<Vec<Demand>, Limit> {
    let mut demands = Vec::new();
    let work = regex!(r"(<DICT>):(<NUM>)\+pendingtasks/actors(?:\(([0-9]+)\+using)?");
    for found in passage.find(work, body.clone()) {
        let (Some(shape), count) = (figures::dict(&found[1]), figures::count(&found[2])) else { continue };
        let (resources, inside) = group_names::split(shape);
        let in_groups = found.get(3).map_or(0, |count| figures::count(count.as_str())).min(count);
        let demand = Demand {
            request: Request::single(resources.into()),
            locations: vec![passage.location(found.get_match().start())],
            ..Demand::default()
        };
        demands.push(Demand { count: count - in_groups, inside, ..demand.clone() });
        demands.push(Demand { count: in_groups, inside: Some(Inside::default()), ..demand });
    }
    let groups = regex!(r"((?:<DICT>\*[0-9]+,?)+)\(([A-Z_]+)\):(<NUM>)\+pendingplacement");
    for found in passage.find(groups, body) {
        let (Some(bundles), Some(strategy)) = (expander.bundles(&found[1])?, Strategy::named(&found[2])) else {
            continue;
        };
        let locations = vec![passage.location(found.get_match().start())];
        demands.push(Demand {
            kind: Kind::Group,
            request: Request::new(bundles, strategy),
            count: figures::count(&found[3]),
            locations,
            ..Demand::default()
        });
    }
    // An empty shape is the probe behind `ready()`.
    demands.retain(|demand| demand.count > 0 && !demand.request.total().is_empty());
    Ok(demands)
}
