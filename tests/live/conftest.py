import pytest
from rig import TWO_NODES, Cluster


def pytest_collection_modifyitems(items):
    """The shared cluster's tests go last, so that it does not use CPU beside those that start their own."""
    items.sort(key=lambda item: "two_nodes" in item.fixturenames)


@pytest.fixture(scope="session")
def two_nodes():
    with Cluster(*TWO_NODES, dashboard=True) as cluster:
        yield cluster


@pytest.fixture
def cluster(two_nodes):
    """Nodes of 4 CPU, 2 GPU and 3 CPU, 1 GPU, both empty, with this process as a job."""
    with two_nodes.driver():
        yield two_nodes
