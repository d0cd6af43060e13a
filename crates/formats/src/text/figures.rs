//! Numbers and resource shapes as Ray prints them, with the white space already gone.

use rayfit_core::model::{Amount, Bounds};

/// Lets a pattern say `<NUM>` for a number and `<DICT>` for a flat dict.
pub fn expand(pattern: &str) -> String {
    pattern.replace("<NUM>", r"-?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?").replace("<DICT>", r"\{[^{}]*\}")
}

/// `{'CPU':1.0}`, `{"CPU":1}` or `{CPU:1.000000}`. `None` unless every entry is a name and a number.
pub fn dict(text: &str) -> Option<Vec<(&str, f64)>> {
    let entries = text.strip_prefix('{')?.strip_suffix('}')?.split(',').filter(|entry| !entry.is_empty());
    let entry = |entry| {
        let (name, amount) = str::rsplit_once(entry, ':')?;
        let amount: f64 = amount.parse().ok()?;
        amount.is_finite().then(|| (name.trim_matches(['\'', '"', '\\']), amount))
    };
    entries.map(entry).collect()
}

/// A figure with a unit of bytes was rounded for printing, so it is known only to its last digit.
pub fn amount(number: &str, unit: &str) -> Option<Bounds> {
    let value: f64 = number.parse().ok()?;
    let Some(power) = ["KiB", "MiB", "GiB", "TiB"].iter().position(|&known| known == unit) else {
        return Some(Amount::from_f64(value).into());
    };
    let decimals = number.split_once('.').map_or(0, |(_, decimals)| decimals.len().min(9) as i32);
    let bytes = |value: f64| Amount::from_f64((value * 1024f64.powi(power as i32 + 1)).round());
    let slack = 0.5 / 10f64.powi(decimals);
    Some(Bounds { at_least: bytes(value - slack), at_most: bytes(value + slack) })
}
