import pytest
from rig import Cluster


@pytest.fixture(scope="session")
def two_nodes():
    large = {"CPU": 4, "GPU": 2, "accelerator_type:T4": 1, "trainer": 1, "labels": {"zone": "a"}}
    with Cluster(large, {"CPU": 3, "GPU": 1, "labels": {"zone": "b"}}, dashboard=True) as cluster:
        yield cluster


@pytest.fixture
def cluster(two_nodes):
    """Nodes of 4 CPU, 2 GPU and 3 CPU, 1 GPU, both empty, with this process as a job."""
    with two_nodes.driver():
        yield two_nodes
