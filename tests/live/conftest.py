import functools
import os
import signal
import subprocess
from pathlib import Path

import pytest
import ray
from rig import ROOT, TWO_NODES, Cluster

# The script that installs the system tools of each marker.
TOOLS = {"browser": "debian-tools"} | {name: name for name in ("frameworks", "kubernetes", "kuberay", "kueue", "redis")}
# Each takes several minutes, as those on Kubernetes do.
LONG_FILES = ("test_job_hangs", "test_pastes", "test_run")


def pytest_addoption(parser):
    parser.addoption("--install-tools", action="store_true", help="install the system tools of the chosen tests")
    parser.addoption("--claims", type=Path, help="a folder through which several runs share out the test files")


def pytest_configure():
    os.environ["QUICK_STARTS"] = "1"
    # A shell starts a background lane with SIGINT ignored, and every child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def uses_shared_cluster(item):
    return "two_nodes" in item.fixturenames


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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A lane runs for half an hour, so a failure is shown when it happens as well as at the end."""
    report = yield
    if report.failed and item.config.getoption("--claims"):
        terminal = item.config.get_terminal_writer()
        terminal.line(f"\nFAILED on Ray {ray.__version__}: {item.nodeid}\n{report.longreprtext}")
        terminal.flush()
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    """With --claims, runs only the files that no other run has begun. A file's tests stay together, in order."""
    claims = session.config.getoption("--claims")
    if claims is None or session.config.option.collectonly or session.testsfailed:
        return None

    @functools.cache
    def claim(part):
        try:
            (claims / part).mkdir()
        except FileExistsError:
            return False
        return True

    own = (item for item in session.items if claim(f"{ray.__version__}-{item.path.stem}-{uses_shared_cluster(item)}"))
    item = next(own, None)
    while item is not None and not session.shouldfail:
        # pytest must know the next test, to keep the fixtures that it shares with this one.
        following = next(own, None)
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        item = following
    return True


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
