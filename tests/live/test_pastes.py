"""Ray's own text about a stuck cluster never leads to an answer that contradicts the live one."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from ray.util.state import list_tasks
from rig import RAY, TWO_NODES, Cluster, Report, wait_for

pytestmark = pytest.mark.any_ray

DRIVER = """
import sys, time
import ray
from ray.util.placement_group import placement_group
from work import *

ray.init(sys.argv[1], _node_ip_address="127.0.0.1")
held = eval(sys.argv[2])
waiting = eval(sys.argv[3])
time.sleep(2)
print("ray.cluster_resources():", ray.cluster_resources(), flush=True)
print("ray.available_resources():", ray.available_resources(), flush=True)
time.sleep(3600)
"""

STATES = {
    "idle-reservation": ("placed([{'GPU': 1}] * 3)", "placement_group([{'CPU': 1, 'GPU': 1}] * 2)"),
    "misspelled-resource": ("None", "actor(num_cpus=1, resources={'gpu': 1})"),
    "wrong-accelerator": ("None", "nap.options(num_gpus=1, accelerator_type='V100').remote()"),
    "exceeds-node": ("None", "placement_group([{'GPU': 1}] * 3, strategy='STRICT_PACK')"),
    "fragmented": ("[running(num_cpus=n - 1, **on(node_with(n))) for n in (4, 3)]", "actor(num_cpus=2)"),
    "outgrows-bundle": (
        "[g := placed([{'CPU': 1}]), running(num_cpus=1, **inside(g))]",
        "actor(num_cpus=1, **inside(g))",
    ),
    "deadlock": ("None", "parent.options(num_gpus=2).remote(num_gpus=2)"),
}

# What is also true of each state, and all that a text with fewer facts can show.
LESS_PRECISE = {
    "wrong-accelerator": {"unknown-resource"},
    "deadlock": {"busy", "fragmented"},
}


@pytest.fixture(scope="module")
def own_cluster():
    """A cluster of its own, because `ray list` stops at 100 rows and other tests leave thousands."""
    with Cluster(*TWO_NODES, dashboard=True, logs=True) as cluster:
        yield cluster


@pytest.mark.parametrize("code", STATES)
def test_text_agrees_with_the_live_answer(own_cluster, code, tmp_path):
    def ray_command(*arguments):
        address = own_cluster.dashboard if arguments[0] == "list" else own_cluster.address
        output = subprocess.check_output([RAY, *arguments, "--address", address], text=True)
        return f"$ ray {' '.join(arguments)}\n{output}"

    def has_unfinished_tasks():
        tasks = list_tasks(address=own_cluster.dashboard, limit=10_000, raise_on_missing_output=False)
        return any(task.state not in ("FINISHED", "FAILED") for task in tasks)

    # Ray lists an ended job's tasks as waiting for another 15 s.
    own_cluster.clear()
    wait_for(lambda: not has_unfinished_tasks())
    log = tmp_path / "driver.log"
    with log.open("w") as output:
        driver = subprocess.Popen(
            [sys.executable, "-c", DRIVER, own_cluster.address, *STATES[code]], stdout=output, stderr=output
        )
    try:
        wait_for(lambda: "available_resources" in log.read_text(), log.read_text)
        own_cluster.until(lambda report: report.codes == {code})
        verbose = wait_for(lambda: "+ pending" in (text := ray_command("status", "-v")) and text)
        commands = [["status"], *(["list", t, "--detail"] for t in ("nodes", "actors", "tasks", "placement-groups"))]
        with ThreadPoolExecutor(2) as pool:
            status, *listings = pool.map(lambda command: ray_command(*command), commands)
    finally:
        driver.kill()
        driver.wait()

    listed, logged = "".join(listings), log.read_text()
    for text in (status, verbose, logged, listed, logged + status, verbose + listings[2]):
        report = Report("-", stdin=text)
        assert report.codes
        assert not report.codes - {code, "need-more-input", *LESS_PRECISE.get(code, ())}, text[:200]
    assert Report("-", stdin=logged + verbose + listed).codes == {code}
