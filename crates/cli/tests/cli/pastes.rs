use std::collections::BTreeSet;
use std::fs;

use serde::Deserialize;

use crate::run::{rayfit, root, why};

#[derive(Deserialize)]
struct Expected {
    causes: Vec<String>,
    not: Vec<String>,
    mentions: Vec<String>,
}

/// Each case's name and input.
pub fn cases() -> Vec<(String, String)> {
    let folders = fs::read_dir(root().join("crates/cli/tests/pastes")).unwrap().flatten();
    let case = |folder: fs::DirEntry| {
        Some((folder.file_name().into_string().ok()?, fs::read_to_string(folder.path().join("input.txt")).ok()?))
    };
    let cases: BTreeSet<_> = folders.filter_map(case).collect();
    assert!(cases.len() > 80);
    cases.into_iter().collect()
}

#[test]
fn every_paste_gets_its_cause_and_no_wrong_one() {
    let mut faults = Vec::new();
    for (name, text) in cases() {
        let expected = fs::read(root().join("crates/cli/tests/pastes").join(&name).join("expected.json")).unwrap();
        let expected: Expected = serde_json::from_slice(&expected).unwrap();
        let outcome = why(&text);
        let report = outcome.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        let has = |code: &str| report.contains(&format!("[{code}]:"));
        let is_right = expected.causes.iter().all(|either| either.split('|').any(has))
            && !expected.not.iter().any(|code| has(code))
            && expected.mentions.iter().all(|mention| report.contains(mention))
            && (outcome.status == 0 || !expected.causes.is_empty());
        faults.extend((!is_right).then(|| format!("{name}:\n{}{}", outcome.stdout, outcome.stderr)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn facts_merge_across_files_and_keep_their_places() {
    let rejection = "\n\nError: No available node types can fulfill resource request {'accelerator_type:H100': 0.001}.";
    let outcome = rayfit(&["why", "--json", "examples/story3.txt", "-"], rejection.as_bytes());
    let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    let finding = report["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == "unknown-resource");
    assert_eq!(finding.unwrap()["locations"], serde_json::json!([{"file": "-", "line": 3}]));
}

#[test]
fn a_message_is_found_deep_in_a_log() {
    let noise =
        "2026-01-05 10:00:00,000 INFO trainer.py:88 -- step 1200 loss=0.4812 GPU memory 31/80\r\n".repeat(20_000);
    let log = [&noise, crate::run::file("examples/story3.txt").as_str(), &noise].concat();
    let report: serde_json::Value =
        serde_json::from_str(&rayfit(&["why", "--json", "-"], log.as_bytes()).stdout).unwrap();
    assert_eq!(report["findings"][1]["code"], "misspelled-resource");
    assert_eq!(report["findings"][1]["locations"][0]["line"], 20_025);
}
