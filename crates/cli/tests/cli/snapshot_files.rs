use crate::run::{file, rayfit, why};

const VERSION_1: &str = "crates/cli/tests/fixtures/snapshot-v1.json";
const VERSION_2: &str = "crates/cli/tests/fixtures/snapshot-v2.json";

/// Returns what a file holds, and what is written once it has been read.
fn saved_and_rewritten(saved: &str) -> [serde_json::Value; 2] {
    let mut rewritten = Vec::new();
    let snapshot = rayfit_formats::snapshot_file::read(saved.as_bytes()).unwrap();
    rayfit_formats::snapshot_file::write(&snapshot, &mut rewritten).unwrap();
    [saved.as_bytes(), &rewritten]
        .map(|bytes| serde_json::from_slice::<serde_json::Value>(bytes).unwrap()["snapshot"].take())
}

#[test]
fn format_1_opens_whole() {
    let text = file(VERSION_1);
    let [saved, mut now] = saved_and_rewritten(&text);
    // Each job of format 1 was one driver, and has become a job with that driver.
    for job in now["jobs"].as_array_mut().unwrap() {
        assert_eq!(job["drivers"][0]["id"], job["id"]);
        job["has_ended"] = job["drivers"][0]["has_ended"].clone();
    }
    assert_contains(&now, &saved);
    insta::assert_snapshot!(why(text).stdout);
}

#[test]
fn format_2_opens_whole() {
    let [saved, now] = saved_and_rewritten(&file(VERSION_2));
    assert_contains(&now, &saved);
    let commands = [&["jobs", "--all"][..], &["why"], &["why", "--job", "prepare-9"]];
    insta::assert_snapshot!(commands.map(|command| rayfit(&[command, &[VERSION_2]].concat(), b"").stdout).join("\n"));
}

/// Later formats may add fields, and lose none.
fn assert_contains(now: &serde_json::Value, saved: &serde_json::Value) {
    use serde_json::Value::{Array, Object};
    match saved {
        Object(fields) => fields.iter().for_each(|(name, value)| assert_contains(&now[name], value)),
        Array(items) => items.iter().enumerate().for_each(|(index, value)| assert_contains(&now[index], value)),
        _ => assert_eq!(now, saved),
    }
}

#[test]
fn a_snapshot_saved_again_by_an_editor_reads_the_same() {
    let saved = file(VERSION_1);
    let pretty = serde_json::to_string_pretty(&serde_json::from_str::<serde_json::Value>(&saved).unwrap()).unwrap();
    let windows = format!("\u{feff}{}", pretty.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let reordered = format!(
        "{{{},\"rayfit_snapshot\":1}}",
        &saved.trim_end()[r#"{"rayfit_snapshot":1,"#.len()..saved.trim_end().len() - 1]
    );
    let fenced = format!("```json\n{saved}```\n");
    for variant in [windows.as_bytes(), &utf16, reordered.as_bytes(), fenced.as_bytes()] {
        assert_eq!(why(variant).stdout, why(&saved).stdout);
    }
}

#[test]
fn a_snapshot_that_cannot_be_used_says_why() {
    let saved = file(VERSION_1);
    for length in [20, 300, saved.len() / 2, saved.len() - 2] {
        why(&saved[..length]).assert_fails(2, "cut off");
    }
    why(saved.replacen(r#""rayfit_snapshot":1"#, r#""rayfit_snapshot":99"#, 1)).assert_fails(2, "format version 99");
    why("{").assert_fails(2, "has nothing about Ray");
    why(saved.replacen(r#""PACK""#, r#""HEAP""#, 1)).assert_fails(2, "damaged");
    rayfit(&["why", VERSION_1, "examples/story3.txt"], b"").assert_fails(2, "give it alone");
}

/// The GCS was killed while this job's workers started. On that cluster, stopping the job freed the GPUs.
#[test]
fn a_leak_inside_a_group_needs_no_restart_of_the_node() {
    let text = why(file("crates/cli/tests/fixtures/leaked-in-group.json")).stdout;
    assert!(text.contains("warning[busy]") && text.contains("ray job stop job-234"), "{text}");
    assert!(!text.contains("restart Ray"), "{text}");
}
