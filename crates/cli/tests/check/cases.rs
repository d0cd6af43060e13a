use std::fs;

use serde::Deserialize;

use crate::build::check_with;
use crate::run::{rayfit, root};

#[derive(Deserialize)]
struct Expected {
    causes: Vec<String>,
    not: Vec<String>,
    mentions: Vec<String>,
    points_at: Option<String>,
}

#[test]
fn every_labelled_config_gets_its_cause_at_its_line() {
    let folders: Vec<_> =
        fs::read_dir(root().join("crates/cli/tests/configs")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(folders.len() >= 8);
    for folder in folders {
        let expected: Expected = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let input = folder.join("input.yaml");
        let (text, path) = (fs::read_to_string(&input).unwrap(), input.to_str().unwrap());
        let (checked, report) = (check_with(&[path], &[]), rayfit(&["check", path], b"").stdout);
        let has = |code: &str| report.contains(&format!("[{code}]:"));
        assert!(expected.causes.iter().all(|code| has(code)) && !expected.not.iter().any(|code| has(code)), "{report}");
        assert!(expected.mentions.iter().all(|mention| report.contains(mention)), "{report}");
        assert_eq!(checked.outcome.status, i32::from(!expected.causes.is_empty()), "{report}");
        if let Some(target) = expected.points_at {
            let mut places = checked.json["findings"][0]["locations"].as_array().unwrap().iter();
            let line =
                |place: &serde_json::Value| text.lines().nth(place["line"].as_u64().unwrap() as usize - 1).unwrap();
            assert!(places.any(|place| line(place).contains(&target)), "{report}");
        }
    }
}
