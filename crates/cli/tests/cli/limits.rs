//! Each limit in docs/reference/limits.md. `bench/refusals.py` measures what the refusals cost.

use std::io::{self, Read};

use rayfit_core::model::{Amount, Snapshot};
use rayfit_formats::{Inputs, snapshot_file};
use serde_json::json;

use crate::run::{rayfit, why};

const USAGE: &str = "Usage:\n 0.0/4.0 CPU\n 0B/1.00GiB memory\n 0B/1.00GiB object_store_memory\n";

fn status(nodes: &str, demands: &str) -> String {
    format!(
        "Node status\nActive:\n {nodes}\nPending:\n (no pending nodes)\n\nResources\n{USAGE}\nDemands:\n {demands}\n"
    )
}

fn read(input: impl Read) -> Result<Snapshot, String> {
    let mut inputs = Inputs::default();
    inputs.read("text", input).and_then(|()| inputs.into_snapshot()).map_err(|error| error.to_string())
}

fn list(item: &str, count: usize) -> String {
    format!("[{}{item}]", format!("{item},").repeat(count - 1))
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

fn snapshot(nodes: &str, demands: &str) -> String {
    let rest = r#""source":"gcs","has_unlisted_nodes":false,"dead_nodes":[],"groups":[],"work":[],"jobs":[],"gaps":[]"#;
    format!(r#"{{"rayfit_snapshot":1,"snapshot":{{{rest},"nodes":{nodes},"demands":{demands}}}}}"#)
}

#[test]
fn endless_input_ends() {
    assert!(read(io::repeat(0)).unwrap_err().contains("more than 64 MiB in one line"));
    let endless = br#"{"rayfit_snapshot":1,"#.chain(io::repeat(b' '));
    assert!(snapshot_file::read(endless).unwrap_err().to_string().contains("more than 256 MiB"));
    let large = vec![b'\n'; (32 << 20) + 1];
    rayfit(&["check", "-"], &large).assert_fails(2, "32 MiB");
    rayfit(&["check", "--objects"], &large).assert_fails(2, "32 MiB");
}

#[test]
fn a_count_in_text_is_never_cut_down_or_dropped() {
    let waiting = "{'CPU': 1.0}: 1+ pending tasks/actors";
    assert_eq!(read(status("1 head\n 19999 cpu", waiting).as_bytes()).unwrap().nodes.len(), 20_000);
    why(status("1 head\n 20000 cpu", waiting)).assert_fails(2, "more than 20000 nodes");
    for count in ["1000000001", "1e18", "99999999999999999999999"] {
        for text in [
            status("1 head", &format!("{{'CPU': 1.0}}: {count}+ pending tasks/actors")),
            status("1 head", &format!("{{'CPU': 1.0}} * 2 (PACK): {count}+ pending placement groups")),
        ] {
            assert!(read(text.as_bytes()).unwrap_err().contains("more than 1000000000 requests"), "{text}");
        }
    }
    let group = "{'CPU': 1.0} * 1000000000 (PACK): 1+ pending placement groups";
    why(status("1 head", group)).assert_fails(2, "more than 100000 bundles in one group");
}

#[test]
fn a_status_is_read_whole_or_refused() {
    let name = "r".repeat(1_000);
    let rows = format!("{{'{name}': 1.0}}: 1+ pending tasks/actors\n").repeat(17_000);
    assert!(read(status("1 head", &rows).as_bytes()).unwrap_err().contains("more than 16 MiB in one `ray status`"));
    let chatter = format!("Resized to 4 CPUs. {name}\n").repeat(17_000);
    let log = status("1 head", "{'CPU': 9.0}: 1+ pending tasks/actors") + &chatter;
    assert_eq!(read(log.as_bytes()).unwrap().demands.len(), 1);
}

#[test]
fn what_is_not_rays_may_count_anything() {
    let text = format!("Active: 50000 users\nPending: 2 orders\n{}", status("1 head", "(no resource demands)"));
    assert_eq!(read(text.as_bytes()).unwrap().nodes.len(), 1);
}

fn attempt(names: usize, first: usize, workers: usize) -> String {
    let shape: Vec<String> = (first..first + names).map(|name| format!("'r{name}': 1")).collect();
    let shape = shape.join(", ");
    format!("training worker group of size {workers} with the following resources: [{{{shape}}}] * {workers}\n")
}

#[test]
fn bundles_are_limited_in_width_and_in_sum_and_a_repeated_message_counts_once() {
    why(attempt(1_001, 0, 1)).assert_fails(2, "more than 1000 resources in one bundle");
    why(attempt(11, 0, 100_000)).assert_fails(2, "more than 1000000 amounts");
    assert_eq!(read(attempt(2, 0, 1_000).repeat(600).as_bytes()).unwrap().demands.len(), 1);
    // Far enough apart to be two passages.
    let apart = [attempt(100, 0, 5_001), "...\n".repeat(5_000), attempt(100, 1, 5_000)].concat();
    assert!(read(apart.as_bytes()).unwrap_err().contains("more than 1000000 amounts"));
}

#[test]
fn pins_take_room_by_the_node_and_not_by_the_pair() {
    let each = |text: &dyn Fn(usize) -> String| (1..=50).map(text).collect::<String>();
    let pinned = each(&|node| format!("{{'node:10.0.0.{node}': 0.01}}: 1+ pending tasks/actors\n"));
    let text = status("50 cpu", &pinned) + &each(&|node| format!("\nNode: 10.0.0.{node}\n {USAGE}"));
    let inventory = &read(text.as_bytes()).unwrap().nodes[0].inventory;
    let pins = ["node:10.0.0.1", "node:10.0.0.2"].map(|pin| inventory.usage(pin).total.exact());
    assert_eq!((pins, inventory.resources.len()), ([Some(Amount::ONE), Some(Amount::ZERO)], 5));
    assert_eq!(inventory.usage("node:__internal_head__").total.exact(), None);
}

#[test]
fn a_snapshot_is_limited_in_nodes_rows_values_and_counts() {
    let large = read(snapshot(&list("{}", 2_000), &list("{}", 100_000)).as_bytes()).unwrap();
    assert_eq!((large.nodes.len(), large.demands.len()), (2_000, 100_000));
    for (nodes, demands, limit) in [
        (list("{}", 20_001), "[]".to_owned(), "20000 nodes"),
        ("[]".to_owned(), list("0", 500_001), "500000 entries in one list"),
        ("[]".to_owned(), list("0", 10_000_000), "10000000 values"),
        ("[]".to_owned(), r#"[{"count":18446744073709551615}]"#.to_owned(), "1000000000 requests"),
    ] {
        why(snapshot(&nodes, &demands)).assert_fails(2, limit);
    }
}

#[test]
fn a_snapshot_may_be_larger_than_a_config_for_check_too() {
    let padded = snapshot("[]", &format!("[{}]", " ".repeat(33 << 20)));
    let outcome = rayfit(&["check", "-", "--bundles", "{CPU:1}"], padded.as_bytes());
    assert!(outcome.stdout.contains("error[unknown-resource]"), "{}", outcome.stderr);
}

#[test]
fn json_may_nest_to_any_depth_only_where_it_is_not_read() {
    let deep = nested(100_000);
    let stock = format!(r#"[{{"inventory":{{"stocks":{{"CPU":{{"total":{deep}}}}}}}}}]"#);
    why(snapshot(&stock, "[]")).assert_fails(2, "recursion limit");
    rayfit(&["plan", "-"], format!(r#"{{"node_types":{deep}}}"#).as_bytes()).assert_fails(2, "node_types[0]");
    let log = format!("{{\"log\":{deep}}}\n{}", status("1 head", "(no resource demands)"));
    assert_eq!(read(log.as_bytes()).unwrap().nodes.len(), 1);
}

#[test]
fn counts_of_groups_are_not_written_out_without_end() {
    let groups = |name: &str, size| format!("{{'{name}': 1.0}} * {size} (PACK): 20000+ pending placement groups\n");
    // Each line of either is within the limit on requests.
    let many_lines = (1..100).map(|size| groups("CPU", size)).collect();
    for demands in [many_lines, groups(&"a".repeat(10_000), 2)] {
        rayfit(&["plan", "-"], status("1 head", &demands).as_bytes()).assert_fails(2, "128 MiB");
    }
}

#[test]
fn a_problem_is_limited() {
    let kind = json!({"name": "a", "resources": {"CPU": 1}}).to_string();
    let with = |rest: String| format!(r#"{{"node_types":[{kind}],{rest}}}"#);
    for (problem, limit) in [
        (format!(r#"{{"node_types":{}}}"#, list(&kind, 10_001)), "10000 node types"),
        (with(format!(r#""nodes":{}"#, list(r#"{"type":"a","available":{}}"#, 20_001))), "20000 nodes"),
        (with(format!(r#""demands":{}"#, list("0", 4_000_000))), "4000000 values"),
        (with(format!(r#""groups":[{{"strategy":"PACK","bundles":{}}}]"#, list("{}", 100_001))), "100000 bundles"),
        (
            r#"{"node_types":[{"name":"a","resources":{},"min_workers":1e18}]}"#.to_owned(),
            "1000000000 requests or nodes",
        ),
    ] {
        rayfit(&["plan", "-"], problem.as_bytes()).assert_fails(2, limit);
    }
}

#[test]
fn yaml_is_limited_in_values_and_depth_wherever_it_is_read() {
    rayfit(&["check", "-"], "--- 0\n".repeat(100_001).as_bytes()).assert_fails(2, "more than 100000 YAML documents");
    rayfit(&["check", "-"], "-\n".repeat(1_000_001).as_bytes()).assert_fails(2, "more than 1000000 values");
    let service = json!({"kind": "RayService", "spec": {"serveConfigV2": "a".repeat((4 << 20) + 1)}});
    rayfit(&["check", "-"], service.to_string().as_bytes()).assert_fails(2, "more than 4 MiB of YAML in one string");
    let deep = "[".repeat(1_000);
    rayfit(&["plan", "examples/problem.json", "--prices", "-"], deep.as_bytes()).assert_fails(2, "more than 100 deep");
}

#[test]
fn a_folder_is_limited_in_files_and_bytes() {
    for (files, size, limit) in [(20_001, 0, "20000 YAML and JSON files"), (9, 32 << 20, "256 MiB of YAML and JSON")] {
        let folder = tempfile::tempdir().unwrap();
        for index in 0..files {
            std::fs::File::create(folder.path().join(format!("{index}.yaml"))).unwrap().set_len(size).unwrap();
        }
        rayfit(&["check", folder.path().to_str().unwrap()], b"").assert_fails(2, limit);
    }
}

#[test]
fn configs_are_limited_in_what_they_declare_and_why_says_so_too() {
    let cluster = |groups: &str| {
        let head = "{template: {spec: {containers: [{}]}}}";
        format!("---\nkind: RayCluster\nspec: {{headGroupSpec: {head}, workerGroupSpecs: {groups}}}\n")
    };
    let serve = |deployments: &str| format!("---\nimport_path: a:b\ndeployments: {deployments}\n");
    let names: String = (0..=10_000).map(|name| format!("r{name}: 1,")).collect();
    let wide = "model_loading_config: {}\nengine_kwargs: {tensor_parallel_size: 19000}\n";
    for (config, limit) in [
        (cluster(&list("0", 10_001)), "10000 node types"),
        (serve(&list("0", 10_001)), "10000 mistakes"),
        (serve(&format!("[{{name: a, ray_actor_options: {{resources: {{{names}}}}}}}]")), "10000 entries in one map"),
        (wide.to_owned() + &cluster("[]").repeat(11), "200000 pairs"),
        (format!("{wide}resources_per_bundle: {{{}}}", &names[..names.find("r99:").unwrap()]), "1000000 amounts"),
        (serve(&nested(200)), "100 deep"),
    ] {
        why(config).assert_fails(2, limit);
    }
    let typed = format!("1001x{{{}}}", &names[..names.find("r1000:").unwrap()]);
    assert!(rayfit(&["check", "--bundles", &typed], b"").stderr.contains("more than 1000000 amounts"));
}

#[test]
fn in_a_folder_only_rays_configs_count_towards_the_values() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let check = || rayfit(&["check", folder.path().to_str().unwrap()], b"");
    let large = format!("a: &a {}\nb: {}\n", list("0", 1_000), list("*a", 900));
    ["a.yaml", "b.yaml", "c.yaml"].into_iter().for_each(|name| write(name, &large));
    write("data.yaml", &nested(200));
    write("ray.yaml", &crate::run::file("examples/story1.yaml"));
    assert!(check().stdout.contains("error[wrong-accelerator]"));
    ["a.yaml", "b.yaml", "c.yaml"].into_iter().for_each(|name| write(name, &format!("import_path: a:b\n{large}")));
    check().assert_fails(2, "more than 2000000 values");
}
