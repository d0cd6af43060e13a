import pytest
from rig import TWO_NODES, Cluster


@pytest.fixture(scope="session")
def two_nodes():
    with Cluster(*TWO_NODES, dashboard=True) as cluster:
        yield cluster


@pytest.fixture
def cluster(two_nodes):
    """Nodes of 4 CPU, 2 GPU and 3 CPU, 1 GPU, both empty, with this process as a job."""
    with two_nodes.driver():
        yield two_nodes
