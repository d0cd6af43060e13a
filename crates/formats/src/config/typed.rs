//! Bundles as people type them: `4x{CPU:8,GPU:1}`, `[{"CPU": 1}] + [{"GPU": 1}] * 4`, or as rayfit prints them.

use std::collections::BTreeMap;

use rayfit_core::model::{Amount, Bundle, Resources, Strategy, resource};
use regex_lite::Regex;

use super::quantity;
use crate::limits;

const MAX_BUNDLES: usize = 50_000;
const UNCLOSED: &str = "a list with a count must be closed with ], and hold no other list";

/// Parses typed bundles, with their counts expanded. The error is a message.
pub fn typed_bundles(text: &str) -> Result<Vec<Bundle>, String> {
    let run = Regex::new(r"^[\s,+]*(?:(?:(\d+)\s*[x*×]\s*)?(\[)[\s\[]*)?(?:(\d+)\s*[x*×]\s*)?\{([^{}]*)\}([\s,]*\])?(?:\s*[x*×]\s*(\d+))?")
        .map_err(|error| error.to_string())?;
    let (mut bundles, mut rest, mut widest) = (Vec::new(), text, 0);
    let (mut list_start, mut list_count) = (0, 1);
    while !rest.trim_matches([' ', '\n', ',', ']']).is_empty() {
        let found = run
            .captures(rest)
            .ok_or_else(|| format!("expected a bundle such as 4x{{CPU:8,GPU:1}} at \"{}\"", rest.trim()))?;
        let count = |group| found.get(group).map_or(1, |count| count.as_str().parse().unwrap_or(usize::MAX));
        if found.get(2).is_some() && std::mem::replace(&mut list_count, count(1)) != 1 {
            return Err(UNCLOSED.to_owned());
        }
        list_start = found.get(2).map_or(list_start, |_| bundles.len());
        // A count outside the brackets repeats the whole list.
        let (from, times) = match found.get(5) {
            Some(_) => (list_start, std::mem::replace(&mut list_count, 1).saturating_mul(count(6))),
            None => (bundles.len(), count(6)),
        };
        let repeated = (bundles.len() - from).saturating_add(count(3)).saturating_mul(times);
        if repeated == 0 || count(3) == 0 || repeated.saturating_add(from) > MAX_BUNDLES {
            return Err(format!("there must be from 1 to {MAX_BUNDLES} bundles"));
        }
        let bundle = Bundle::from(resources(&found[4])?);
        widest = limits::amounts(&bundle).max(widest);
        limits::AMOUNTS.check(widest * (from + repeated) as u64).map_err(|limit| limit.to_string())?;
        bundles.extend(std::iter::repeat_n(bundle, count(3)));
        let once = bundles.split_off(from);
        bundles.extend(once.iter().cycle().take(repeated).cloned());
        rest = &rest[found[0].len()..];
    }
    if list_count != 1 {
        return Err(UNCLOSED.to_owned());
    }
    if bundles.is_empty() { Err("give at least one bundle, such as {CPU:1}".to_owned()) } else { Ok(bundles) }
}

/// Parses a typed strategy. The error is a message.
pub fn typed_strategy(text: &str) -> Result<Strategy, &'static str> {
    Strategy::named(&text.to_uppercase().replace('-', "_")).ok_or("give PACK, SPREAD, STRICT_PACK or STRICT_SPREAD")
}

fn resources(entries: &str) -> Result<Resources, String> {
    let entry = |entry: &str| {
        let joined =
            entry.trim().replace(" KiB", "Ki").replace(" MiB", "Mi").replace(" GiB", "Gi").replace(" TiB", "Ti");
        let (name, value) = joined.rsplit_once([':', '=', ' ']).unwrap_or((&joined, ""));
        let name = name.trim_end_matches([':', '=', ' ']).trim_matches(['"', '\'']).to_owned();
        let in_units = || {
            quantity::rounded_up(value.trim_end_matches('B')).filter(|_| resource::is_bytes(&name)).map(Amount::whole)
        };
        let plain = value.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0).map(Amount::from_f64);
        match plain.or_else(in_units).filter(|_| !name.is_empty()) {
            Some(amount) if !resource::is_askable(&name, amount) => {
                Err(format!("Ray refuses {amount} {name}: above 1 it must be a whole number"))
            }
            Some(amount) => Ok((name, amount)),
            None => Err(format!("\"{}\" is not a name and an amount, such as CPU:8", entry.trim())),
        }
    };
    let mut amounts = BTreeMap::new();
    for written in entries.split(',').filter(|each| !each.trim().is_empty()) {
        let (name, amount) = entry(written)?;
        if amounts.insert(name.clone(), amount).is_some_and(|earlier| earlier != amount) {
            return Err(format!("{name} is given twice in one bundle, with different amounts"));
        }
    }
    let resources: Resources = amounts.into_iter().collect();
    if resources.is_empty() { Err("Ray refuses a bundle that asks for nothing".to_owned()) } else { Ok(resources) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_agree() {
        let expected = typed_bundles("{CPU:1}+{GPU:1,memory:2147483648}+{GPU:1,memory:2147483648}").unwrap();
        assert_eq!(expected.len(), 3);
        for text in [
            "{CPU=1}, 2x{GPU:1,memory:2Gi}",
            "1 x {CPU 1} + 2 x {GPU 1, memory 2 GiB}",
            r#"[{"CPU": 1}] + [{'GPU': 1.0, "memory": 2147483648}] * 2"#,
        ] {
            assert_eq!(typed_bundles(text).as_ref(), Ok(&expected), "{text}");
        }
        for text in ["[{CPU:1},{GPU:1}]*2", "2 * [{CPU:1}, {GPU:1},]", "[{CPU:1}] + 1x[{GPU:1},{CPU:1}] + {GPU:1}"] {
            assert_eq!(typed_bundles(text), typed_bundles("{CPU:1}{GPU:1}{CPU:1}{GPU:1}"), "{text}");
        }
        assert!(typed_bundles("{accelerator_type:T4:0.001}").unwrap()[0].resources.has("accelerator_type:T4"));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in [
            "",
            "CPU:1",
            "{}",
            "{CPU}",
            "{CPU:-1}",
            "{CPU:1,CPU:2}",
            "{CPU:nan}",
            "0x{CPU:1}",
            "2x[{CPU:1}",
            "{GPU:1.5}",
            "{CPU:1} x",
            "99999999999999999999x{CPU:1}",
        ] {
            assert!(typed_bundles(text).is_err(), "{text}");
        }
    }
}
