"""`rayfit.check` on Ray Data's datasets. Making one needs a cluster, which here has 2 CPUs and 2 GPUs."""

import threading

import pyarrow
import pytest
import ray
from pyarrow import parquet
from ray import train, tune
from ray.data import ActorPoolStrategy
from ray.train import ScalingConfig
from rig import IS_OLD_RAY, PATIENCE, Cluster, wait_for
from work import Worker, nap

import rayfit

if IS_OLD_RAY:
    from ray.train.data_parallel_trainer import DataParallelTrainer
else:
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

pytestmark = pytest.mark.any_ray
only_new = pytest.mark.skipif(IS_OLD_RAY, reason="Ray 2.9 has no such object")


@pytest.fixture(scope="module", autouse=True)
def small_cluster():
    with Cluster({"CPU": 2, "GPU": 2}) as cluster, cluster.connected():
        yield cluster


def pooled(size=1, source=None, **options):
    """The class is local, so that a worker does not import this file."""

    class Model:
        def __call__(self, batch):
            return batch

    source = ray.data.range(100) if source is None else source
    # Ray wants a batch size with GPUs, and fuses no read into an operator that has one.
    batches = {"batch_size": 10} if "num_gpus" in options else {}
    return source.map_batches(Model, **{"compute": ActorPoolStrategy(size=size), **batches, **options})


def trainer(dataset, scaling, **options):
    def loop():
        assert sum(1 for _ in train.get_dataset_shard("train").iter_rows()) > 0

    return DataParallelTrainer(loop, scaling_config=scaling, datasets={"train": dataset}, **options)


def tuner(function, **options):
    return tune.Tuner(function, tune_config=tune.TuneConfig(**{"num_samples": 4, **options}))


def verdict(report):
    return [f"{finding.severity} {finding.code}" for finding in report.findings]


def fixes(report):
    return [fix.python for fix in report.findings[0].fixes if fix.python]


def assert_hangs(report, operator):
    assert verdict(report) == ["error deadlock"] and report.findings[0].summary.startswith(f"operator {operator}")
    with pytest.raises(rayfit.Blocked):
        report.raise_if_blocked()


def test_a_read_that_fuses_into_the_pool_does_not_starve():
    report = rayfit.check(pooled(2, num_cpus=1))
    assert (verdict(report), report.verdict) == ([], "fits-now")
    assert [each.name for each in report.workloads] == ["operator ReadRange->MapBatches(Model)"]


def test_a_check_leaves_the_plan_as_it_was():
    dataset = pooled(2).limit(5)
    last = dataset._logical_plan.dag
    rayfit.check(dataset)
    assert dataset._logical_plan.dag is last


def test_a_pool_that_is_only_too_large():
    report = rayfit.check(pooled(5))
    assert verdict(report) == ["error exceeds-cluster" if IS_OLD_RAY else "note scale-limit"]
    assert fixes(report) == ["compute=ray.data.ActorPoolStrategy(size=2)"]


def test_an_operator_that_no_node_holds_gets_a_fix_that_leaves_room_for_the_read():
    wide, deep = rayfit.check(pooled(num_cpus=8)), rayfit.check(pooled(num_gpus=8))
    assert verdict(wide) == verdict(deep) == ["error exceeds-node"]
    assert (fixes(wide), fixes(deep)) == (["num_cpus=1"], ["num_gpus=2"])


def test_tasks_after_a_pool_that_takes_everything_do_not_pass_and_abort_nothing():
    report = rayfit.check(pooled(2).map(lambda row: row))
    assert (verdict(report), report.verdict) == (["warning deadlock"], "unchecked")
    with pytest.warns(RuntimeWarning, match="object store"):
        report.raise_if_blocked()
    # A shuffle takes all of the pool's output, so the pool ends.
    assert rayfit.check(pooled(2).repartition(4, shuffle=True).map(lambda row: row)).ok


def test_a_pool_that_would_take_all_that_is_free_must_wait():
    ray.get((holder := Worker.options(num_cpus=1).remote()).__ray_ready__.remote())
    wait_for(lambda: rayfit.check(pooled(num_gpus=1)).findings)
    report = rayfit.check(pooled(num_gpus=1))
    assert report.verdict == "would-wait" and [finding.code for finding in report.findings] == ["busy"]
    report.raise_if_blocked()
    ray.kill(holder)
    wait_for(lambda: rayfit.check(pooled(num_gpus=1)).verdict == "fits-now")


@only_new
def test_what_ray_starts_before_a_fused_read_or_beyond_the_minimum_counts(tmp_path):
    parquet.write_table(pyarrow.table({"id": range(10)}), tmp_path / "rows.parquet")
    assert_hangs(rayfit.check(pooled(2, ray.data.read_parquet(str(tmp_path)))), "ListFiles")
    eager = ActorPoolStrategy(min_size=1, max_size=4, initial_size=2)
    assert_hangs(rayfit.check(pooled(compute=eager, num_gpus=1)), "ReadRange")


@only_new
@pytest.mark.filterwarnings("ignore:.*ray_remote_args_fn")
def test_what_cannot_be_judged_is_unchecked():
    elastic = ScalingConfig(num_workers=(1, 2), use_gpu=True)
    for work in [pooled(ray_remote_args_fn=dict), trainer(pooled, ScalingConfig()), [elastic, pooled()]]:
        assert verdict(rayfit.check(work)) == ["warning unchecked"]


def test_a_dataset_is_checked_against_a_file_too(tmp_path):
    (path := tmp_path / "cluster.yaml").write_text(
        "{cluster_name: c, provider: {type: aws}, head_node_type: head,"
        " available_node_types: {head: {resources: {CPU: 8, GPU: 2}}}}"
    )
    assert rayfit.check(pooled(2, num_gpus=1), cluster=path).ok


def test_several_objects_are_checked_together():
    scaling, dataset = ScalingConfig(num_workers=2, use_gpu=True), pooled(num_gpus=1)
    for work in [([scaling, dataset],), ((dataset, scaling),), (scaling, dataset), (dataset, [{"GPU": 1}] * 2)]:
        assert_hangs(rayfit.check(*work), "MapBatches(Model)")
    # A task gives its resources back, and an actor does not.
    assert rayfit.check(nap.options(num_cpus=2), pooled()).ok
    assert_hangs(rayfit.check(Worker.options(num_cpus=2), pooled()), "ReadRange")
    assert verdict(rayfit.check([[{"GPU": 2}], [{"GPU": 1}]])) == ["error exceeds-cluster"]
    with pytest.raises(TypeError, match="list of their own"):
        rayfit.check([{"GPU": 1}, dataset])


def test_trials_that_take_every_cpu_starve_the_dataset_that_they_are_given():
    dataset = ray.data.range(100)
    given = tune.with_parameters(lambda config, rows: rows.take_all(), rows=dataset)
    for work in [(tuner(given),), (tuner(lambda config: dataset.take_all()),), (tuner(lambda config: 0), dataset)]:
        assert_hangs(report := rayfit.check(*work), "ReadRange")
        assert fixes(report) == ["tune.TuneConfig(max_concurrent_trials=1)"]
    assert rayfit.check(tuner(given, max_concurrent_trials=1)).ok


def given_as_parameters(**parameters):
    return tuner(tune.with_parameters(lambda config, rows=None, weights=None: 0, **parameters))


def test_a_dataset_is_found_where_ray_is_slow_to_give_its_size(monkeypatch):
    look_up = ray.experimental.get_object_locations

    def slow_and_in_microseconds(references, timeout_ms):
        if timeout_ms < 1_000_000:
            raise ray.exceptions.GetTimeoutError
        return look_up(references, timeout_ms)

    monkeypatch.setattr(ray.experimental, "get_object_locations", slow_and_in_microseconds)
    assert_hangs(rayfit.check(given_as_parameters(rows=ray.data.range(100))), "ReadRange")


def test_a_parameter_that_cannot_be_read_does_not_pass_and_hides_no_other():
    failed = nap.options(num_cpus=0).remote("not a number")
    ray.wait([failed])
    report = rayfit.check(given_as_parameters(weights=failed))
    assert verdict(report) == ["warning unchecked"] and 'parameter "weights"' in str(report)
    assert "error deadlock" in verdict(rayfit.check(given_as_parameters(weights=failed, rows=ray.data.range(100))))


def test_a_parameter_that_a_task_has_yet_to_return_is_listed():
    unfinished = nap.options(num_cpus=0).remote()
    report = rayfit.check(given_as_parameters(weights=unfinished))
    ray.cancel(unfinished, force=True)
    assert report.ok and 'Parameter "weights"' in str(report)


@only_new
def test_fewer_trials_train_at_once_than_tune_starts():
    report = rayfit.check(tuner(lambda config: 0), ScalingConfig(num_workers=2, use_gpu=True))
    assert (report.ok, report.trials_at_once, report.training_at_once) == (True, 2, 1)
    assert "1 trial trains at once" in report.workloads[0].json["summary"]


@only_new
def test_a_trainer_that_starves_its_dataset_finishes_with_the_fix(tmp_path):
    def training(scaling):
        return trainer(pooled(num_gpus=1), scaling, run_config=train.RunConfig(storage_path=str(tmp_path)))

    assert_hangs(report := rayfit.check(training(ScalingConfig(num_workers=2, use_gpu=True))), "MapBatches(Model)")
    fixed = training(eval(fixes(report)[0]))
    assert fixed.scaling_config.num_workers == 1 and rayfit.check(fixed).ok
    assert fixed.fit().error is None
    wait_for(lambda: ray.available_resources().get("GPU") == 2)


# This test comes last, because it adds a node.
def test_a_pool_that_starves_its_read_hangs_until_it_gets_a_cpu(small_cluster):
    dataset, rows = pooled(2, num_gpus=1), []
    assert_hangs(rayfit.check(dataset), "ReadRange")
    reader = threading.Thread(target=lambda: rows.extend(dataset.take_all()), daemon=True)
    reader.start()
    wait_for(lambda: not ray.available_resources().get("CPU") and small_cluster.why().findings)
    assert reader.is_alive() and not rows
    small_cluster.add({"CPU": 1})
    reader.join(PATIENCE)
    assert len(rows) == 100
