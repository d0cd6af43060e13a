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
        [|text| text.into(), |text| utf16(&text.replace('\n', "\r\n")), |text| format!("\u{feff}# é\n{text}").into()];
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

/// A launcher file with one node type.
fn launcher(resources: &str) -> String {
    format!(
        "{{cluster_name: c, provider: {{type: aws}}, head_node_type: head, \
         available_node_types: {{head: {{resources: {{{resources}}}}}}}}}"
    )
}

#[test]
fn a_model_with_two_names_gets_one_fix_and_keeps_its_spelling() {
    let nodes = launcher("CPU: 8, GPU: 1, 'accelerator_type:T4': 1, accelerator_type_t4: 1");
    let work = serve(&["ray_actor_options: {resources: {accelerator_type_a10: 0.01}}"]);
    let checked = check(&[&nodes, &work]);
    let fixes = checked.json["findings"][0]["fixes"].as_array().unwrap();
    assert_eq!(fixes.iter().filter(|fix| fix["summary"].as_str().unwrap().contains("run on T4")).count(), 1);

    let both = format!("{nodes}\n---\n{work}");
    assert_eq!(fixed(both.as_bytes(), &["--accelerator-type", "T4"]), (both.replace("_a10", "_t4").into(), 0));
}

#[test]
fn a_fix_is_not_said_to_fit_where_the_files_do_not_show_that() {
    let (shown, not_shown) = (launcher("CPU: 8, GPU: 1, ssd: 1"), launcher("CPU: 8, ssd: 1"));
    let work = serve(&["ray_actor_options: {num_gpus: 1, resources: {SSD: 1}}"]);
    let bundle = ["-", "--bundles", "{GPU:1,SSD:1}"];
    for checked in [check(&[&shown, &work]), check_with(&bundle, &[&shown])] {
        checked.says("(checked: it then fits)");
    }
    for checked in [check(&[&not_shown, &work]), check_with(&bundle, &[&not_shown])] {
        checked.says("the files do not show whether it then fits");
    }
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

#[cfg(unix)]
#[test]
fn the_owner_and_the_group_stay() {
    use std::os::unix::fs::{MetadataExt, chown};
    let folder = Folder::new();
    let path = folder.write("file.yaml", file("examples/story1.yaml"));
    if rustix::process::geteuid().is_root() {
        chown(&path, Some(4321), Some(4322)).unwrap();
    }
    let owner = || fs::metadata(&path).map(|metadata| (metadata.uid(), metadata.gid())).unwrap();
    let before = owner();
    assert_eq!(rayfit(&["check", &path, "--fix", "--accelerator-type", "t4"], b"").status, 0);
    assert_eq!(owner(), before);
}

#[test]
fn a_file_with_bytes_that_are_not_utf8_is_not_rewritten() {
    let bytes = ["# café\n".as_bytes(), b"# \xe9\n", file("examples/story1.yaml").as_bytes()].concat();
    let folder = Folder::new();
    let path = folder.write("file.yaml", &bytes);
    rayfit(&["check", &path, "--fix", "--accelerator-type", "t4"], b"")
        .assert_fails(2, "file.yaml:2: this line has bytes that are not UTF-8");
    assert_eq!(fs::read(path).unwrap(), bytes);
}

fn beside_workers(group_fields: &str, deployments: &[&str]) -> String {
    let workers = group("w", &format!("replicas: 1, {group_fields}"), "cpu: 8, memory: 8Gi, nvidia.com/gpu: 2");
    format!("{}---\n{}", cluster("", &[workers]), serve(deployments))
}

#[track_caller]
fn assert_is_left_alone(config: &str) {
    let (text, status) = fixed(config.as_bytes(), &[]);
    assert_eq!((String::from_utf8(text).unwrap().as_str(), status), (config, 1));
    let report = check(&[config]).outcome.stdout;
    assert!(!report.contains("\"automatic\": true"), "{report}");
}

#[test]
fn another_device_never_becomes_a_cpu_or_a_gpu() {
    for (key, device) in [("num_tpus", "TPU"), ("num_npus", "NPU"), ("num_hpus", "HPU"), ("num_tpu", "TPU")] {
        let config = beside_workers("", &[&format!("ray_actor_options: {{{key}: 1}}")]);
        assert_is_left_alone(&config);
        let checked = check(&[&config]);
        checked.finds(&["warning invalid-config"]).says(&format!("put {device} among the resources"));
        assert_eq!(checked.json["workloads"][0]["fits"], false);
    }
    assert_is_left_alone(&beside_workers("rayStartParams: {num-tpus: '4'}", &["num_replicas: 1"]));
}

#[test]
fn an_actor_option_that_ray_does_not_know_is_named_and_left_alone() {
    for key in ["num_gcus", "num_gxus", "num_neuron_cores", "gpus"] {
        let config = beside_workers("", &[&format!("ray_actor_options: {{{key}: 1}}")]);
        assert_is_left_alone(&config);
        check(&[&config]).finds(&["warning invalid-config"]).says(key);
    }
}

#[test]
fn a_slip_that_has_two_readings_is_not_mended() {
    for fields in [
        "ray_actor_options: {num_pus: 1}",
        "autoscaling_config: {mix_replicas: 1}",
        "ray_actor_options: {num_cpu: 1, numcpus: 2}",
        "ray_actor_options: {num_cpu: 1, num_cpsu: 1}",
        "ray_actor_options: {num_cpus: 1, num_cpu: 2}",
        "placement_group_bundles: [{CPU: 1, gpu: 1, Gpu: 2}]",
    ] {
        assert_is_left_alone(&beside_workers("", &[fields]));
    }
    let sure = |key: &str| beside_workers("", &[&format!("ray_actor_options: {{{key}: 1}}")]);
    for slip in ["num_gpu", "numGpus", "num_gpsu"] {
        assert_eq!(fixed(sure(slip).as_bytes(), &[]), (sure("num_gpus").into_bytes(), 0), "{slip}");
    }
}

#[test]
fn a_resource_is_respelt_only_if_it_can_be_nothing_else() {
    let config = |name: &str| {
        let bundles = format!("placement_group_bundles: [{{CPU: 1, {name}: 1}}]");
        beside_workers("resources: {large: '1', CPU: '8', memory: 8Gi}", &[&bundles])
    };
    for other_thing in ["xlarge", "barge", "ram", "extra_gpu"] {
        assert_is_left_alone(&config(other_thing));
    }
    for slip in ["Large", "lagre"] {
        assert_eq!(fixed(config(slip).as_bytes(), &[]), (config("large").into_bytes(), 0), "{slip}");
    }
}

#[test]
fn no_value_changes_through_an_alias_that_uses_it_for_something_else() {
    assert_is_left_alone(&beside_workers("rayStartParams: {num-cpus: &n 2}, maxReplicas: *n", &["num_replicas: 1"]));
    for fields in [
        "ray_actor_options: &o {num_gpu: 1}, user_config: *o",
        "ray_actor_options: &o {num_gpu: 1}, user_config: {<<: *o, a: b}",
        "placement_group_bundles: [&b {CPU: 1, gpu: 1}], user_config: {sizes: *b}",
        "placement_group_bundles: [{CPU: 1}], placement_group_strategy: &s pack, user_config: {placement_group_strategy: *s}",
    ] {
        assert_is_left_alone(&beside_workers("", &[fields]));
    }
    let shared =
        |key: &str| beside_workers("", &[&format!("ray_actor_options: &o {{{key}: 1}}"), "ray_actor_options: *o"]);
    assert_eq!(fixed(shared("num_gpu").as_bytes(), &[]), (shared("num_gpus").into_bytes(), 0));
}
