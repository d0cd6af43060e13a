//! Frameworks' command lines after `--`.

use serde_json::Value;

use crate::build::{Checked, check_with, cluster, group};

pub const VERL: &str = "python3 -m verl.trainer.main_ppo";
const OPENRLHF: &str = "python -m openrlhf.cli.train_ppo_ray";
const SKYRL: &str = "python -m skyrl.train.entrypoints.main_base";
const SGLANG: &str = "python -m sglang.launch_server --use-ray";
const RAY: &str = "--distributed-executor-backend ray";

pub fn nodes(count: u64, cpus: u64, gpus: u64) -> String {
    cluster("", &[group("gpu", &format!("replicas: {count}"), &format!("cpu: {cpus}, nvidia.com/gpu: {gpus}"))])
}

fn check_as(options: &[&str], cluster: &str, command: &str) -> Checked {
    check_with(&[options, &["-", "--"], &command.split_whitespace().collect::<Vec<_>>()].concat(), &[cluster])
}

fn check(cluster: &str, command: &str) -> Checked {
    check_as(&[], cluster, command)
}

/// Returns each placement group of a report, as in `PACK 2x1/1+1x1/0`, where a bundle is its CPUs and its GPUs.
pub fn groups(checked: &Checked) -> Vec<String> {
    let shape = |bundle: &Value| ["CPU", "GPU"].map(|name| bundle[name].as_f64().unwrap_or(0.0).to_string()).join("/");
    let group = |row: &Value| {
        let runs = row["bundles"].as_array()?.chunk_by(|a, b| a == b);
        let bundles: Vec<String> = runs.map(|run| format!("{}x{}", run.len(), shape(&run[0]))).collect();
        Some(format!("{} {}", row["strategy"].as_str()?, bundles.join("+")))
    };
    checked.json["workloads"].as_array().unwrap().iter().filter_map(group).collect()
}

fn resize(checked: &Checked) -> String {
    let mut fixes =
        checked.json["findings"].as_array().unwrap().iter().flat_map(|each| each["fixes"].as_array().unwrap());
    let fix = fixes
        .find(|fix| fix["kind"] == "resize")
        .unwrap_or_else(|| panic!("no resize in {:#}", checked.json["findings"]));
    fix["settings"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_framework_asks_for_its_own_groups_in_order() {
    let (verl_node, eight) = ("STRICT_PACK 8x3/1", "PACK 8x1/1");
    let four_each = "trainer.placement.policy_num_gpus_per_node=4 trainer.placement.ref_num_gpus_per_node=4 \
                     generator.inference_engine.num_engines=4";
    let nemo = "uv run examples/run_grpo_math.py cluster.gpus_per_node=8";
    let cases: [(String, &[&str]); 24] = [
        (format!("vllm serve m -tp 8 -pp 2 {RAY}"), &["PACK 16x0/1"]),
        ("python -m vllm.entrypoints.openai.api_server --tensor_parallel_size=8".into(), &[]),
        ("vllm serve m -tp 4 -dp 2 -dpb ray".into(), &["STRICT_PACK 4x0/1+1x1/0"; 2]),
        (format!("env VLLM_RAY_DP_PACK_STRATEGY=span vllm serve m -tp 16 -dp 2 -dpb ray {RAY}"), &["PACK 16x0/1+1x1/0"; 2]),
        (format!("{SGLANG} --tp 4 --dp 4 --enable-dp-attention"), &["STRICT_PACK 1x1/4"]),
        (format!("{SGLANG} --tp-size 8 --pp-size 2 --nnodes 2"), &["SPREAD 2x1/8"]),
        (format!("{VERL} trainer.nnodes=3 ++trainer.nnodes=2"), &[verl_node; 2]),
        (
            format!("{VERL} reward.reward_model.enable_resource_pool=True reward.reward_model.nnodes=1 reward.reward_model.n_gpus_per_node=4"),
            &[verl_node, "STRICT_PACK 4x3/1"],
        ),
        (
            "python -m verl.experimental.one_step_off_policy.main_ppo rollout.n_gpus_per_node=4".into(),
            &[verl_node, "STRICT_PACK 2x2/1", "STRICT_PACK 2x2/1"],
        ),
        (format!("{OPENRLHF} --vllm.num_engines 4 --vllm.tensor_parallel_size 2"), &[eight; 5]),
        (format!("{OPENRLHF} --vllm_num_engines 4 --vllm_tensor_parallel_size 2 --colocate_all_models"), &[eight]),
        (format!("{OPENRLHF} --vllm.num_engines 8 --train.colocate_all --train.colocate_critic_reward"), &[eight; 2]),
        (
            format!(
                "{OPENRLHF} --vllm.num_engines 2 --vllm.tensor_parallel_size 2 --train.colocate_actor_ref --actor.num_gpus_per_node 4 \
                 --ref.num_gpus_per_node 4 --algo.advantage.estimator reinforce --reward.remote_url http://reward"
            ),
            &["PACK 4x1/1"; 2],
        ),
        ("ray job submit --working-dir . -- python3 train.py --actor-num-nodes 1 --colocate".into(), &[eight]),
        ("python3 train.py --actor-num-gpus-per-node 4 --rollout-num-gpus 4".into(), &[eight]),
        ("python3 train.py --colocate --rollout-num-gpus 16".into(), &["PACK 16x1/1"]),
        ("python3 train.py --debug-train-only --actor-num-nodes 2".into(), &["PACK 16x1/1"]),
        (format!("{nemo} cluster.num_nodes=2"), &["PACK 8x2/1"; 2]),
        (format!("{nemo} cluster.num_nodes=2 policy.generation.vllm_cfg.tensor_parallel_size=16"), &["SPREAD 16x2/1"]),
        (
            format!("{nemo} policy.generation.colocated.enabled=false policy.generation.colocated.resources.gpus_per_node=2"),
            &["PACK 6x1/1", "PACK 2x1/1"],
        ),
        (format!("{SKYRL} {four_each}"), &["PACK 4x1/1"]),
        (format!("{SKYRL} {four_each} trainer.placement.colocate_all=false"), &["PACK 4x1/1", "PACK 1x4/4"]),
        (
            format!("{SKYRL} {four_each} trainer.placement.colocate_all=false trainer.placement.colocate_policy_ref=false"),
            &["PACK 4x1/1", "PACK 1x4/4", "PACK 1x4/4"],
        ),
        ("python -m skyrl_train.entrypoints.main_base trainer.placement.policy_num_nodes=2 generator.num_inference_engines=2".into(), &["PACK 2x1/1"]),
    ];
    for (command, expected) in cases {
        let checked = check(&nodes(5, 64, 8), &command);
        assert_eq!(groups(&checked), expected, "{command}");
        assert_eq!(checked.finds(&[]).json["verdict"], "fits-now", "{command}");
    }
}

#[test]
fn a_fix_is_in_the_frameworks_own_settings_and_fits_as_written() {
    for (cluster, command, code, start) in [
        (nodes(2, 32, 4), "vllm serve m -tp 8".into(), "exceeds-node", format!("-tp 4 -pp 2 {RAY}")),
        (nodes(2, 32, 4), format!("vllm serve m -tp 16 {RAY}"), "exceeds-cluster", "-tp 4 -pp 2".into()),
        (nodes(2, 32, 8), "vllm serve m -tp 4 -dp 4 -dpb ray".into(), "exceeds-node", "-dp 4 -dpl 2".into()),
        (
            nodes(2, 32, 8),
            format!("{SGLANG} --tp-size 16"),
            "exceeds-node",
            "--tp-size 8 --pp-size 2 --nnodes 2".into(),
        ),
        (
            nodes(4, 32, 4),
            format!("{VERL} trainer.nnodes=2"),
            "exceeds-node",
            "trainer.n_gpus_per_node=4 trainer.nnodes=4".into(),
        ),
        (
            nodes(2, 64, 8),
            format!("{VERL} trainer.nnodes=3"),
            "exceeds-cluster",
            "trainer.n_gpus_per_node=8 trainer.nnodes=2".into(),
        ),
        (nodes(1, 32, 8), VERL.into(), "exceeds-cluster", "trainer.n_gpus_per_node=4 trainer.nnodes=1".into()),
        (
            nodes(1, 32, 1),
            VERL.into(),
            "exceeds-node",
            "trainer.n_gpus_per_node=1 trainer.nnodes=1 actor_rollout_ref".into(),
        ),
        (nodes(2, 32, 8), format!("{OPENRLHF} --vllm.num_engines 8"), "exceeds-cluster", "--train.colocate_all".into()),
        (nodes(1, 32, 8), "python train.py --rollout-num-gpus 8".into(), "exceeds-cluster", "--colocate".into()),
        (
            nodes(1, 32, 8),
            "python train_async.py --rollout-num-gpus 8".into(),
            "exceeds-cluster",
            "--actor-num-nodes 1".into(),
        ),
        (
            nodes(1, 32, 4),
            "python run_grpo.py cluster.gpus_per_node=8".into(),
            "exceeds-cluster",
            "cluster.gpus_per_node=4".into(),
        ),
        (
            nodes(1, 32, 4),
            format!("{SKYRL} trainer.placement.policy_num_gpus_per_node=8 generator.inference_engine.num_engines=8"),
            "exceeds-cluster",
            "trainer.placement.colocate_all=true".into(),
        ),
    ] {
        let settings = resize(check(&cluster, &command).finds(&[&format!("error {code}")]));
        assert!(settings.starts_with(&start), "{command}: {settings}");
        check(&cluster, &format!("{command} {settings}")).finds(&[]);
    }
}

#[test]
fn verls_cpus_depend_on_its_version() {
    let (small, command) = (nodes(2, 16, 8), format!("{VERL} trainer.nnodes=2"));
    let newest = check(&small, &command);
    newest.finds(&["error exceeds-node"]).says("verl needs 24 CPUs on each of these nodes");
    assert!(newest.has_gap("framework-version"));
    let older = check_as(&["--framework-version", "0.6.1"], &small, &command);
    assert_eq!(groups(older.finds(&[])), ["STRICT_PACK 8x1/1"; 2]);
    assert!(!older.has_gap("framework-version"));
    assert_eq!(older.json["workloads"][2]["group_name"], "global_poolverl_group_8_8:1");
}

#[test]
fn what_a_framework_refuses_is_an_error_whatever_the_cluster() {
    for (command, text) in [
        (format!("{OPENRLHF} --vllm.num_engines 2 --train.colocate_all"), "add --vllm.num_engines 8"),
        (format!("{OPENRLHF} --train.colocate_actor_ref --actor.num_gpus_per_node 4"), "the actor and ref models"),
        (format!("{SKYRL} trainer.placement.policy_num_gpus_per_node=8"), "num_engines=8"),
        (format!("vllm serve m -tp 2 --nnodes 2 {RAY}"), "--nnodes"),
        (format!("{VERL} trainer.nnodes=0"), "trainer.nnodes must be a whole number"),
    ] {
        let checked = check(&nodes(5, 64, 8), &command);
        assert_eq!(checked.finds(&["error invalid-config"]).says(text).json["verdict"], "can-never-fit");
    }
}

#[test]
fn a_framework_that_counts_gpus_at_its_start_does_not_wait_for_the_autoscaler() {
    let scaling = |min: u64| {
        let counts = format!("replicas: {min}, minReplicas: {min}, maxReplicas: 4");
        cluster("enableInTreeAutoscaling: true", &[group("gpu", &counts, "cpu: 64, nvidia.com/gpu: 8")])
    };
    check(&scaling(0), VERL).finds(&["warning exceeds-cluster"]).says("minReplicas");
    check(&scaling(1), VERL).finds(&[]);
    check(&scaling(0), &format!("vllm serve m -tp 8 {RAY}")).finds(&[]);
}

#[test]
fn what_an_entrypoint_holds_counts_towards_its_job() {
    let submit =
        |command: &str| check(&nodes(1, 32, 8), &format!("ray job submit --entrypoint-num-gpus 1 -- {command}"));
    submit(&format!("vllm serve m -tp 8 {RAY}")).finds(&["error exceeds-cluster"]);
    submit("vllm serve m -tp 8").finds(&[]);
}

#[test]
fn an_entrypoint_must_fit_whatever_it_runs() {
    let submit = |options, command: &str| check(&nodes(2, 32, 4), &format!("ray job submit {options} -- {command}"));
    for command in ["vllm serve m".to_owned(), format!("vllm serve m -tp 2 {RAY}")] {
        submit("--entrypoint-num-gpus 5", &command).finds(&["error exceeds-node"]);
        submit(r#"--entrypoint-resources={"disk":1}"#, &command).finds(&["error unknown-resource"]);
        submit("--entrypoint-num-gpus 4", &command).finds(&[]);
    }
    let too_large = submit("--entrypoint-num-gpus 5", "python train.py");
    too_large.finds(&["error exceeds-node", "warning unchecked"]).says("fewer resources for the entrypoint");
    submit("--entrypoint-num-gpus 4", "python train.py").finds(&["warning unchecked"]);
}

#[test]
fn a_framework_uses_the_device_that_the_cluster_has() {
    let tpus = cluster("", &[group("tpu", "replicas: 2", "cpu: 8, google.com/tpu: 4")]);
    check(&tpus, &format!("vllm serve m -tp 8 {RAY}")).finds(&[]);
    check(&tpus, &format!("vllm serve m -tp 16 {RAY}")).finds(&["error exceeds-cluster"]);
}

#[test]
fn an_unknown_command_or_size_is_unchecked() {
    for command in [
        "python train.py --gpus 64",
        "echo vllm serve m -tp 64",
        "torchrun -m verl.trainer.sft_trainer",
        "vllm serve m -tp $SIZE",
        "vllm serve m --config not-here.yaml",
        "python -m verl.trainer.main_ppo --config-name mine",
    ] {
        let checked = check(&nodes(1, 64, 8), command);
        assert_eq!(checked.finds(&["warning unchecked"]).json["verdict"], "unchecked", "{command}");
    }
}

#[test]
fn vllm_chooses_the_nodes_of_its_ranks_by_its_pack_strategy() {
    let ranks = |strategy: &str, flags: &str| {
        check(
            &nodes(2, 32, 8),
            &format!("env VLLM_RAY_DP_PACK_STRATEGY={strategy} vllm serve m -dpb ray {RAY} {flags}"),
        )
    };
    ranks("strict", "-tp 2 -dp 3 -dpl 1").finds(&["error too-few-nodes"]);
    ranks("fill", "-tp 2 -dp 5 -dpl 1").finds(&[]);
    ranks("fill", "-tp 2 -dp 6 -dpl 1").finds(&["error exceeds-cluster"]);
    ranks("span", "-tp 4 -dp 2").finds(&["error invalid-config"]);
}
