//! Parsers for the values of flags.

use std::ffi::OsStr;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use rayfit_core::finding::Code;
use rayfit_core::model::Bundle;
use rayfit_formats::config::typed_bundles;

#[derive(Clone)]
pub struct Bundles(pub Vec<Bundle>);

pub fn bundles(text: &str) -> Result<Bundles, String> {
    typed_bundles(text).map(Bundles)
}

pub fn hex(text: &str) -> Result<String, &'static str> {
    let is_hex = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hex
        .then(|| text.to_ascii_lowercase())
        .ok_or("ids are hexadecimal; `rayfit reclaim` and `rayfit status` show them")
}

pub fn job(text: &str) -> Result<String, &'static str> {
    let id = Some(text.trim()).filter(|id| !id.is_empty());
    id.map(str::to_owned).ok_or("give a submission id or Ray's job id; `rayfit jobs` lists them")
}

/// Parses `TYPE=N`.
pub fn price(text: &str) -> Result<(String, f64), String> {
    let (name, figure) =
        text.rsplit_once('=').ok_or("give a node type and its price per hour, such as gpu-group=3.06")?;
    Ok((name.trim().to_owned(), rayfit_formats::prices::price(figure)?))
}

/// `30s`, `10m`, or a plain number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed.filter(|time| !time.is_zero() && *time <= LONGEST).ok_or_else(|| "give a time such as 30s or 10m".to_owned())
}

/// How long to keep a history. It needs a unit, since `90` taken as seconds would delete nearly all of it.
pub fn retention(text: &str) -> Result<Duration, &'static str> {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    let time = humantime::parse_duration(text).ok().filter(|time| *time >= Duration::from_secs(3600));
    time.map(|time| time.min(CENTURY)).ok_or("give an hour or more, with its unit, such as 90d or 1y")
}

/// A moment in the past, in this machine's time zone unless it names another.
pub fn moment(text: &str) -> Result<u64, String> {
    rayfit_formats::time::moment(text, &jiff::Zoned::now())
}

/// A finding's code, bare or as it is pasted from a report: `error[busy]: ...`.
#[derive(Clone)]
pub struct CodeParser;

impl TypedValueParser for CodeParser {
    type Value = Code;

    fn parse_ref(&self, command: &clap::Command, arg: Option<&clap::Arg>, value: &OsStr) -> Result<Code, clap::Error> {
        let text = value.to_string_lossy().to_lowercase().replace('_', "-");
        let name = text.split(']').next().and_then(|start| start.rsplit('[').next()).unwrap_or_default().trim();
        let code = |name: String| Code::ALL.iter().copied().find(|code| code.name() == name).ok_or("no such code");
        // clap's own parser suggests the nearest name.
        PossibleValuesParser::new(code_names()).try_map(code).parse_ref(command, arg, name.as_ref())
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(code_names()))
    }
}

fn code_names() -> impl Iterator<Item = PossibleValue> {
    Code::ALL.iter().map(|code| PossibleValue::new(code.name()))
}
