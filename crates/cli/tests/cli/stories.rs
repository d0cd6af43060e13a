use crate::run::{file, rayfit};

#[test]
fn reports_for_people() {
    for story in ["story1", "story2", "story3"] {
        let outcome = rayfit(&["why", &format!("examples/{story}.txt")], b"");
        assert_eq!((outcome.status, outcome.stderr.as_str()), (1, ""));
        let prose = outcome.stdout.lines().filter(|line| !line.trim_start().starts_with("placement_group("));
        assert!(prose.map(|line| line.chars().count()).all(|width| width <= 80));
        insta::assert_snapshot!(story, outcome.stdout);
    }
}

#[test]
fn json_keeps_the_contract() {
    let report: serde_json::Value =
        serde_json::from_str(&rayfit(&["why", "--json", "examples/story3.txt"], b"").stdout).unwrap();
    let finding = &report["findings"][1];
    assert_eq!(report["schema"], 1);
    assert_eq!((&finding["code"], &finding["severity"]), (&"misspelled-resource".into(), &"error".into()));
    assert!(finding["summary"].is_string() && finding["fixes"].is_array() && report["gaps"].is_array());
    assert_eq!(finding["locations"][0]["file"], "examples/story3.txt");
    let line = finding["locations"][0]["line"].as_u64().unwrap() as usize;
    assert!(file("examples/story3.txt").lines().nth(line - 1).unwrap().contains("'gpu'"));
}
