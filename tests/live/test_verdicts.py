"""`check` tells work that would wait from work that can never fit, and Ray bears it out."""

import pytest
import ray
from ray.util.placement_group import placement_group
from rig import IS_OLD_RAY, PATIENCE, Cluster, wait_for
from work import Worker, node_with, on, placed, running

import rayfit

pytestmark = pytest.mark.any_ray


@pytest.mark.filterwarnings("error:rayfit")
def test_work_that_would_only_queue_is_not_aborted(cluster):
    two_gpus = Worker.options(num_gpus=2)
    wait_for(lambda: rayfit.check(two_gpus).verdict == "fits-now")
    holder = running(num_gpus=2)
    wait_for(lambda: rayfit.check(two_gpus).verdict == "would-wait")
    report = rayfit.check(two_gpus)
    assert not report.ok and report.workloads[0].verdict == "would-wait"
    report.raise_if_blocked()

    never = rayfit.check(Worker.options(num_gpus=3))
    assert never.verdict == "can-never-fit"
    with pytest.raises(rayfit.Blocked, match="exceeds-node"):
        never.raise_if_blocked()

    queued = two_gpus.remote()
    ray.kill(holder)
    assert ray.get(queued.ping.remote(), timeout=120) == "pong"


def test_a_wait_for_an_idle_group_is_said_aloud(cluster):
    placed([{"GPU": 1}] * 3)

    def report_with_warning():
        report = rayfit.check([{"GPU": 1}])
        found = [(finding.code, finding.severity) for finding in report.findings]
        return [report] if found == [("idle-reservation", "warning")] else []

    # A group that was made a moment ago is only a note.
    [report] = wait_for(report_with_warning)
    assert report.verdict == "would-wait"
    with pytest.warns(RuntimeWarning, match="idle-reservation"):
        report.raise_if_blocked()


def test_only_new_ray_tries_another_node_after_a_raylet_refuses():
    """The first node has 0.4 + 0.4 GPU free, and the second 0.6. Ray can leak a fraction, so it is not shared."""
    with Cluster({"CPU": 4, "GPU": 2}, {"CPU": 3, "GPU": 1}) as cluster, cluster.driver():
        _held = [running(num_gpus=share, **on(node_with(cpus))) for cpus, share in [(4, 0.6), (4, 0.6), (3, 0.4)]]
        wait_for(lambda: rayfit.check([{"GPU": 0.5}]).workloads[0].json["placed_now"] == "sometimes")
        group = placement_group([{"GPU": 0.5}])
        if IS_OLD_RAY:
            cluster.expect("error placer-miss")
        else:
            assert group.wait(PATIENCE)
