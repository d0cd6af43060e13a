use crate::build::*;

const SNAPSHOT: &str = "crates/cli/tests/fixtures/snapshot-v1.json";

#[track_caller]
fn assert_verdict(checked: &Checked, expected: &str) {
    let verdicts = [&checked.json["verdict"], &checked.json["workloads"][0]["verdict"]];
    assert_eq!(verdicts, [expected; 2], "{}", checked.outcome.stdout);
}

#[test]
fn work_that_would_wait_is_told_from_work_that_can_never_fit() {
    for (bundles, verdict) in [("{CPU:1}", "fits-now"), ("{GPU:1}", "would-wait"), ("{CPU:1000}", "can-never-fit")] {
        assert_verdict(&check_with(&[SNAPSHOT, "--bundles", bundles], &[]), verdict);
    }
}

#[test]
fn allowing_a_code_does_not_change_the_verdict() {
    let checked = check_with(&["examples/story1.yaml", "--allow", "wrong-accelerator"], &[]);
    assert_verdict(checked.finds(&["note wrong-accelerator"]), "can-never-fit");
}

#[test]
fn work_that_depends_on_what_the_files_do_not_show_is_not_said_to_fit() {
    let checked = check_with_room(&serve(&["ray_actor_options: {num_gpus: 1, accelerator_type: H100}"]));
    assert_verdict(checked.finds(&["note need-more-input"]), "unchecked");
    assert_verdict(&check_with_room(&serve(&["ray_actor_options: {num_gpu: 1}"])), "unchecked");
    assert_verdict(&check_with_room(&serve(&["ray_actor_options: {num_gpus: 1}"])), "fits-now");
}

#[test]
fn typed_bundles_get_a_request_that_fits_beside_the_rest() {
    let nodes = crate::commands::nodes(2, 8, 2);
    let typed = |bundles: &str, documents: &[&str]| check_with(&["-", "--bundles", bundles], documents);
    let replica = crate::build::serve(&["ray_actor_options: {num_gpus: 1}"]);
    for (refused, fitting, documents) in [
        ("5x{GPU:1}", "4x{GPU:1}", vec![&nodes[..]]),
        ("{CPU:0.5,GPU:3}", "1x{CPU:0.5,GPU:2}", vec![&nodes]),
        ("{CPU:1}+2x{gpu:1}", "1x{CPU:1}+2x{GPU:1}", vec![&nodes]),
        ("5x{GPU:1}", "3x{GPU:1}", vec![&nodes, &replica]),
    ] {
        typed(refused, &documents).says(&format!("`{fitting}` (checked: it then fits)"));
        typed(fitting, &documents).finds(&[]);
    }
}

#[test]
fn nodes_that_have_not_reported_are_not_taken_to_be_free() {
    let mut saved: serde_json::Value = serde_json::from_str(&crate::run::file(SNAPSHOT)).unwrap();
    saved["snapshot"]["gaps"] = serde_json::json!([{"code": "unreadable", "table": "nodes", "reason": "its words"}]);
    let folder = Folder::new();
    let checked = check_with(&[&folder.write("saved.json", saved.to_string()), "--bundles", "{CPU:1}"], &[]);
    checked.finds(&["warning unchecked"]).says("what is free on the nodes is not known: its words");
    assert_eq!(checked.json["verdict"], "unchecked");
}
