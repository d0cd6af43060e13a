import functools
import os
import signal
import subprocess
from pathlib import Path

import pytest
from lane import Lane
from rig import ROOT, TWO_NODES, Cluster

# The script that installs the system tools of each marker.
TOOLS = {"browser": "debian-tools"} | {name: name for name in ("frameworks", "kubernetes", "kuberay", "kueue", "redis")}
# Each takes several minutes, as those on Kubernetes do.
LONG_FILES = ("test_job_hangs", "test_pastes", "test_run")


def pytest_addoption(parser):
    parser.addoption("--install-tools", action="store_true", help="install the system tools of the chosen tests")
    parser.addoption("--claims", type=Path, help="a folder through which several runs share out the test files")
    parser.addoption("--lane", type=Path, help="with --claims, a folder in which this run notes how far it has got")


def pytest_configure(config):
    os.environ["QUICK_STARTS"] = "1"
    # A shell starts a background lane with SIGINT ignored, and every child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if claims := config.getoption("--claims"):
        config.pluginmanager.register(Lane(claims, config.getoption("--lane"), part_of))


def uses_shared_cluster(item):
    return "two_nodes" in item.fixturenames


def part_of(item):
    """Names the tests that one lane runs together."""
    return f"{item.path.stem}-{uses_shared_cluster(item)}"


def pytest_collection_modifyitems(items):
    """Puts the long files first, so that the lanes end together.

    The shared cluster's tests go last, so that it does not use CPU beside those that start their own.
    """
    long = {item.path for item in items if item.get_closest_marker("kubernetes") or item.path.stem in LONG_FILES}
    # In story 2 old Ray leaks CPUs, so no other test can use the shared cluster after the stories.
    items.sort(key=lambda item: (uses_shared_cluster(item), item.path not in long, item.path.stem == "test_stories"))


def tools_of(item):
    return [marker for marker in TOOLS if item.get_closest_marker(marker)]


@functools.cache
def why_missing(marker):
    """Installs a marker's tools if it can. Returns the reason if it cannot."""
    result = subprocess.run([ROOT / "scripts" / TOOLS[marker]], capture_output=True, text=True)
    return result.stderr.strip() if result.returncode else None


def pytest_collection_finish(session):
    if session.config.getoption("--install-tools"):
        for item in session.items:
            for marker in tools_of(item):
                why_missing(marker)


def pytest_runtest_setup(item):
    is_ci = os.environ.get("CI", "false") not in ("", "false")
    for reason in filter(None, map(why_missing, tools_of(item))):
        (pytest.fail if is_ci else pytest.skip)(reason)


@pytest.fixture(scope="session")
def two_nodes():
    with Cluster(*TWO_NODES, dashboard=True) as cluster:
        yield cluster


@pytest.fixture
def cluster(two_nodes):
    """Nodes of 4 CPU, 2 GPU and 3 CPU, 1 GPU, both empty, with this process as a job."""
    with two_nodes.driver():
        yield two_nodes


@pytest.fixture(scope="module")
def kubernetes_with_a_node(tmp_path_factory):
    import pods

    with pods.world(tmp_path_factory.mktemp("world")) as world:
        yield world


@pytest.fixture
def kube(kubernetes_with_a_node):
    """Kubernetes with KubeRay's operator, a node that runs pods, and no Ray resource."""
    yield kubernetes_with_a_node
    kubernetes_with_a_node.clear()
