//! Prices from flags and files.

use std::collections::BTreeMap;

use rayfit_formats::config::Role;
use rayfit_formats::prices;

use crate::args::scale::Prices;
use crate::failure::Failure;
use crate::lint;
use crate::report::phrases::{and, quoted};

/// `TYPE=N`
pub fn flag(text: &str) -> Result<(String, f64), String> {
    let (name, figure) =
        text.rsplit_once('=').ok_or("give a node type and its price per hour, such as gpu-group=3.06")?;
    Ok((name.trim().to_owned(), prices::price(figure)?))
}

/// Flags outrank the file. A price list may cover more than one cluster, and a flag must name one of `types`.
pub fn given(args: &Prices, types: &[&str]) -> Result<BTreeMap<String, f64>, Failure> {
    let mut given = BTreeMap::new();
    if let Some(path) = &args.prices {
        let file = lint::open(path, Role::Given).map_err(|source| lint::unreadable(path, source))?;
        given = prices::read(&file.text).map_err(|reason| Failure::Usage(format!("{}: {reason}", file.name)))?;
    }
    if let Some((name, _)) = args.price.iter().find(|(name, _)| !types.contains(&name.as_str())) {
        let known = match types {
            [] => "none is known".to_owned(),
            _ => format!("there are {}", and(types.iter().map(quoted))),
        };
        return Err(Failure::Usage(format!("--price: {} is not a node type; {known}", quoted(name))));
    }
    given.extend(args.price.iter().cloned());
    Ok(given)
}
