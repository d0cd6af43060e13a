"""The manual's examples that need a cluster. `crates/cli/tests/cli/manual` has the others."""

import ast
import inspect
import re
import shutil

import manual
import pytest
from manual import blocks
from rig import ROOT, TWO_NODES, Cluster
from submitting import Jobs
from terminal import Terminal
from work import actor, placed

import rayfit

# CI itself runs these.
BUILDS = ("cargo run", "scripts/test")


def test_python_examples_call_what_exists():
    nodes = (node for code in blocks("python") for node in ast.walk(ast.parse(code)))
    calls = [
        node for node in nodes if isinstance(node, ast.Call) and re.fullmatch(r"rayfit\.\w+", ast.unparse(node.func))
    ]
    assert {call.func.attr for call in calls} == {"check", "why", "reclaim", "reserve"}
    for call in calls:
        inspect.signature(getattr(rayfit, call.func.attr)).bind(*call.args, **{each.arg: 0 for each in call.keywords})


def test_python_examples_run(cluster):
    # RLlib needs torch.
    for code in (code for code in blocks("python") if "rllib" not in code):
        exec(code, {})


@pytest.fixture
def own_cluster():
    """The queue's examples leave a job waiting, which later tests on a shared cluster would find."""
    with Cluster(*TWO_NODES, dashboard=True) as cluster, cluster.driver():
        yield cluster


def test_shell_examples_run(own_cluster, tmp_path):
    """test_app.py runs those that need Serve, and test_laptop.py those that need Kubernetes."""
    cluster = own_cluster
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    leaked, waiting, jobs = placed([{"GPU": 1}] * 3), actor(num_gpus=1), Jobs(cluster)
    job = jobs.submit_command("sleeper", "sleep 3600")
    cluster.until(lambda report: "idle-reservation" in report.codes)
    names = dict.fromkeys(["localhost:6379", "HEAD:6379"], cluster.address)
    names |= {"http://localhost:8265": cluster.dashboard, "1f747ce41a51": leaked.id.hex(), "JOB_ID": job}

    def is_for_here(line):
        is_elsewhere = manual.IN_KUBERNETES.search(line) or manual.IN_SERVE.search(line)
        return not (is_elsewhere or line.startswith(BUILDS) or line == "rayfit top")

    # That page frees the GPUs, for which the queue's job must have waited.
    for page in sorted(manual.PAGES, key=lambda page: page.stem == "stuck"):
        manual.follow(filter(is_for_here, manual.lines([page])), names, tmp_path, RAY_ADDRESS=cluster.address)
    with Terminal("top", "--address", cluster.address) as top:
        top.expect("Nodes")
    cluster.until(lambda report: "idle-reservation" not in report.codes)
    del waiting
