use std::collections::BTreeMap;

use rayfit_core::plan::Problem;
use rayfit_formats::config::Role;
use rayfit_formats::prices;

use crate::args;
use crate::failure::Failure;
use crate::lint;
use crate::report::phrases::{and, quoted};

/// `TYPE=N`
pub fn price(text: &str) -> Result<(String, f64), String> {
    let (name, figure) =
        text.rsplit_once('=').ok_or("give a node type and its price per hour, such as gpu-group=3.06")?;
    Ok((name.trim().to_owned(), prices::price(figure)?))
}

/// Flags outrank the file, and the file the problem's own. Returns whether there are any prices.
pub fn apply(problem: &mut Problem, mut prices: BTreeMap<String, f64>, args: &args::Plan) -> Result<bool, Failure> {
    let types = || and(problem.types.iter().map(|kind| quoted(&kind.name)));
    if let Some(path) = &args.prices {
        let file = lint::open(path, Role::Given).map_err(|source| lint::unreadable(path, source))?;
        prices.extend(prices::read(&file.text).map_err(|reason| Failure::Usage(format!("{}: {reason}", file.name)))?);
    }
    // A price list may cover more than one cluster, and a flag cannot.
    if let Some((name, _)) = args.price.iter().find(|(name, _)| problem.types.iter().all(|kind| kind.name != *name)) {
        let known =
            if problem.types.is_empty() { "none is known".to_owned() } else { format!("there are {}", types()) };
        return Err(Failure::Usage(format!("--price: {} is not a node type; {known}", quoted(name))));
    }
    prices.extend(args.price.iter().cloned());
    if prices.is_empty() {
        return Ok(false);
    }
    let unpriced: Vec<_> =
        problem.types.iter().filter(|kind| kind.most > 0 && !prices.contains_key(&kind.name)).collect();
    if !unpriced.is_empty() {
        let names = and(unpriced.iter().map(|kind| quoted(&kind.name)));
        return Err(Failure::Usage(format!(
            "there is no cost for {names}; give --price TYPE=N for every type, or for none"
        )));
    }
    problem.types.iter_mut().for_each(|kind| kind.price = prices.get(&kind.name).copied().unwrap_or_default());
    Ok(true)
}
