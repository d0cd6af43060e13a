"""RLlib and Serve LLM, which need torch and vLLM: `scripts/test-live 2.61.0-libraries -m libraries`."""

import pytest
from ray import tune
from rig import Cluster
from test_objects import CLUSTER
from work import groups_made

import rayfit

pytestmark = pytest.mark.libraries


@pytest.fixture(scope="module")
def node():
    with Cluster({"CPU": 8, "GPU": 1}) as cluster, cluster.connected():
        yield cluster


def ppo(**runners):
    from ray.rllib.algorithms.ppo import PPOConfig

    config = PPOConfig().environment("CartPole-v1").env_runners(**runners)
    return config.training(train_batch_size_per_learner=64, minibatch_size=32, num_epochs=1)


def codes(report):
    return [finding.code for finding in report.findings]


def test_an_algorithms_group_is_as_predicted(node, tmp_path):
    config = ppo(num_env_runners=2, num_cpus_per_env_runner=0.5).learners(num_learners=1, num_cpus_per_learner=2)
    config.evaluation(evaluation_interval=1, evaluation_num_env_runners=1, evaluation_duration=1)
    (workload,) = rayfit.check(config).workloads
    assert workload.roles == ["main process", "env runner", "env runner", "evaluation env runner", "learner"]
    options = tune.RunConfig(storage_path=str(tmp_path), stop={"training_iteration": 1}, verbose=0)
    tuner = tune.Tuner("PPO", param_space=config, run_config=options)
    report = rayfit.check(tuner)
    assert report.ok and report.trials_at_once == 1 and report.workloads[0].bundles == workload.bundles
    assert groups_made(tuner.fit) == [(workload.bundles, workload.strategy)]


def test_the_factory_runs_a_training_function_of_ones_own(node, tmp_path):
    config = ppo(num_env_runners=4)

    def train(_):
        algorithm = config.build_algo()
        algorithm.train()
        return {"runners": algorithm.env_runner_group.num_healthy_remote_workers()}

    three = tune.PlacementGroupFactory([{"CPU": 1}] * 3)
    assert codes(rayfit.check(three, config)) == ["outgrows-bundle"]
    assert codes(rayfit.check(tune.Tuner(tune.with_resources(train, three)))) == ["outgrows-bundle"]
    factory = eval(rayfit.check(config).factory)
    tuner = tune.Tuner(tune.with_resources(train, factory), run_config=tune.RunConfig(storage_path=str(tmp_path)))
    assert rayfit.check(tuner).ok
    assert tuner.fit()[0].metrics["runners"] == 4


def test_num_gpus_that_reserves_nothing_is_flagged(node):
    report = rayfit.check(ppo().resources(num_gpus=1))
    assert codes(report) == ["invalid-config"] and "num_gpus_per_learner=1" in str(report)
    assert rayfit.check(ppo().learners(num_gpus_per_learner=1)).workloads[0].bundles[0]["GPU"] == 1


def test_a_models_bundles_are_those_that_serve_would_ask_for(node, tmp_path):
    from ray.serve.llm import LLMConfig, build_llm_deployment, build_openai_app

    def model(**options):
        return LLMConfig(model_loading_config={"model_id": "m"}, engine_kwargs={"tensor_parallel_size": 2}, **options)

    config = model(accelerator_type="A10G", deployment_config={"autoscaling_config": {"max_replicas": 2}})
    (path := tmp_path / "cluster.yaml").write_text(CLUSTER)
    report = rayfit.check(config, cluster=path)
    assert any(fix.python == 'accelerator_type="T4"' for finding in report.findings for fix in finding.fixes)
    (own,), (built,) = rayfit.check(config).workloads, rayfit.check(build_llm_deployment(config)).workloads
    assert (own.bundles, own.strategy, own.json["max_replicas"]) == (built.bundles, built.strategy, 2)
    assert len(rayfit.check(build_openai_app({"llm_configs": [model()]})).workloads) == 2


def test_workers_are_those_that_rllib_starts(node):
    from ray.rllib.algorithms.impala import IMPALAConfig

    def trial(*bundles):
        return tune.PlacementGroupFactory([{"CPU": cpus} for cpus in bundles])

    assert rayfit.check(IMPALAConfig().environment("CartPole-v1")).ok
    evaluated = ppo(num_env_runners=1).evaluation(evaluation_interval=1, evaluation_num_env_runners=2)
    assert codes(rayfit.check(trial(1, 1, 2), evaluated)) == ["outgrows-bundle"]
    assert rayfit.check(trial(1, 1, 1, 1), evaluated).ok

    aggregated = ppo(num_env_runners=0).learners(num_learners=1, num_aggregator_actors_per_learner=2)
    assert rayfit.check(trial(1, 1, 1, 1), aggregated).ok
    (finding,) = rayfit.check(trial(1, 1), aggregated).findings
    assert eval(finding.fixes[0].python).bundles == [{"CPU": 1}, {"CPU": 3}]

    headless = ppo(num_env_runners=1).resources(num_cpus_for_main_process=0)
    assert codes(rayfit.check(headless.learners(num_learners=1, num_gpus_per_learner=1))) == ["invalid-config"]
