use std::fs;

use crate::build::*;
use crate::inputs::utf16;
use crate::run::{file, rayfit};

/// The file after `--fix`, and the exit status.
fn fixed(before: &[u8], options: &[&str]) -> (Vec<u8>, i32) {
    let folder = Folder::new();
    let path = folder.write("file.yaml", before);
    let status = rayfit(&[&["check", &path, "--fix"], options].concat(), b"").status;
    assert_eq!(rayfit(&["check", &path], b"").status, status);
    (fs::read(path).unwrap(), status)
}

#[test]
fn story_1_passes_once_it_is_told_the_accelerator_and_nothing_else_changes() {
    let story = file("examples/story1.yaml");
    let encodings: [fn(&str) -> Vec<u8>; 3] =
        [|text| text.into(), |text| utf16(&text.replace('\n', "\r\n")), |text| [b"# \xe9\n", text.as_bytes()].concat()];
    for encode in encodings {
        assert_eq!(fixed(&encode(&story), &["--accelerator-type", "T4"]), (encode(&story.replace("_a10", "_t4")), 0));
    }
}

#[test]
fn an_accelerator_is_never_chosen_for_the_user_nor_changed_to_one_that_is_not_there() {
    let story = file("examples/story1.yaml").into_bytes();
    assert_eq!(fixed(&story, &[]), (story.clone(), 1));
    assert_eq!(fixed(&story, &["--accelerator-type", "H100"]), (story, 1));
}

#[test]
fn what_costs_money_or_capacity_is_only_suggested() {
    let config = file("crates/cli/tests/configs/03-max-replicas-without-autoscaler/input.yaml").into_bytes();
    assert_eq!(fixed(&config, &[]), (config, 1));
}

#[test]
fn quoting_and_spelling_are_mended_together() {
    let both = |params: &str, bundle: &str| {
        let groups = [group("w", &format!("replicas: 1, rayStartParams: {{{params}}}"), "cpu: 4")];
        format!(
            "{}--- # work\n{}",
            cluster("", &groups),
            serve(&[&format!("placement_group_bundles: [{{CPU: 1, {bundle}}}]")])
        )
    };
    let before = both(r#"num-gpus: 2, resources: '{"ssd": 1, "nic": 2}'"#, "'gpu': 1, SSD: 1");
    let after = both(r#"num-gpus: "2", resources: '"{\"ssd\": 1, \"nic\": 2}"'"#, "'GPU': 1, ssd: 1");
    let (text, status) = fixed(before.as_bytes(), &[]);
    assert_eq!((String::from_utf8(text).unwrap(), status), (after, 0));
}

#[test]
fn a_resource_can_be_declared_whatever_form_the_start_parameters_have() {
    let story = file("examples/story1.yaml");
    let params = "rayStartParams:\n          resources: '\"{\\\"accelerator_type_t4\\\": 1}\"'";
    assert!(story.contains(params));
    for form in [
        "rayStartParams: {}",
        "rayStartParams:",
        "rayStartParams: {a: b}",
        "rayStartParams:\n          a: b",
        "numOfHosts: 1",
    ] {
        check(&[&story.replace(params, form)])
            .finds(&["error unknown-resource"])
            .says("there (checked: it then fits)")
            .says(r#"'\"{\\\"accelerator_type_a10\\\": 1}\"'"#);
    }
}

#[cfg(unix)]
#[test]
fn a_link_and_permissions_survive_and_a_read_only_file_is_left_alone() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (folder, story) = (Folder::new(), file("examples/story1.yaml"));
    let (real, link) = (folder.write("real.yaml", &story), folder.path("link.yaml"));
    symlink(&real, &link).unwrap();
    let fix = || rayfit(&["check", &link, "--fix", "--accelerator-type", "t4"], b"");
    fs::set_permissions(&real, PermissionsExt::from_mode(0o444)).unwrap();
    fix().assert_fails(2, "read-only");
    assert_eq!(fs::read_to_string(&real).unwrap(), story);
    fs::set_permissions(&real, PermissionsExt::from_mode(0o664)).unwrap();
    assert_eq!(fix().status, 0);
    assert!(fs::symlink_metadata(&link).unwrap().is_symlink());
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o664);
}
