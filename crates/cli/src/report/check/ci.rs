//! The report as CI systems take it.

use std::collections::BTreeSet;

use rayfit_core::diagnose::Severity;
use serde_json::{Value, json};

use super::{Finding, Mark, Report};
use crate::report::explain::Explanation;

fn message(finding: &Finding) -> String {
    let fixes = finding.fixes.iter().map(|fix| format!("fix: {}", fix.summary));
    std::iter::once(finding.summary.clone()).chain(finding.details.clone()).chain(fixes).collect::<Vec<_>>().join("\n")
}

fn in_files(finding: &Finding) -> impl Iterator<Item = &Mark> {
    finding.locations.iter().filter(|mark| mark.file != "-")
}

/// GitHub's workflow commands, one line each.
pub fn github(report: &Report) -> Vec<String> {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let annotation = |finding: &Finding| {
        let level = if finding.severity == Severity::Note { "notice" } else { finding.severity.name() };
        let place = in_files(finding)
            .next()
            .map(|mark| format!("file={},line={},", property(mark.file.trim_start_matches("./")), mark.line));
        format!("::{level} {}title={}::{}", place.unwrap_or_default(), finding.code.name(), data(&message(finding)))
    };
    let gaps: Vec<&str> = report.gaps.iter().map(|gap| gap.summary.as_str()).collect();
    let unchecked = (!gaps.is_empty()).then(|| format!("::notice title=Not checked::{}", data(&gaps.join("\n"))));
    report.findings.iter().map(annotation).chain(unchecked).collect()
}

pub fn sarif(report: &Report) -> Value {
    let location = |mark: &Mark| {
        let escape = |byte: u8| match byte {
            b'\\' if cfg!(windows) => "/".to_owned(),
            _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        };
        let uri: String = mark.file.trim_start_matches("./").bytes().map(escape).collect();
        json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": mark.line}}, "message": {"text": mark.label}})
    };
    let result = |finding: &Finding| {
        let numbered = |(id, mut location): (usize, Value)| {
            location["id"] = json!(id);
            location
        };
        json!({
            "ruleId": finding.code,
            "level": finding.severity,
            "message": {"text": message(finding)},
            "locations": in_files(finding).take(1).map(location).collect::<Vec<_>>(),
            "relatedLocations": in_files(finding).skip(1).map(location).enumerate().map(numbered).collect::<Vec<_>>(),
        })
    };
    let codes: BTreeSet<_> = report.findings.iter().map(|finding| finding.code).collect();
    let rule = |Explanation { code, summary, meaning, next, .. }| {
        let help = next.join("\n");
        json!({"id": code, "shortDescription": {"text": summary}, "fullDescription": {"text": meaning}, "help": {"text": help}})
    };
    let rules: Vec<Value> = codes.into_iter().map(Explanation::of).map(rule).collect();
    let gaps: Vec<Value> = report
        .gaps
        .iter()
        .map(|gap| json!({"level": "note", "message": {"text": format!("Not checked: {}", gap.summary)}}))
        .collect();
    json!({
        "version": "2.1.0",
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "runs": [{
            "tool": {"driver": {"name": "rayfit", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": gaps}],
            "results": report.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}
