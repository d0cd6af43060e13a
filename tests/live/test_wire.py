"""The hand-written gRPC messages against the descriptors of this Ray. `scripts/check-wire` does other releases."""

from pathlib import Path

import pytest
import ray
from rig import IS_OLD_RAY
from wire import GENERATED, Comparison, Ours, Release, rust_sources

pytestmark = pytest.mark.any_ray


@pytest.fixture(scope="module")
def release():
    modules = (Path(ray.__file__).parents[1] / GENERATED).glob("*_pb2.py")
    return Release(ray.__version__, [path.read_text(encoding="utf-8") for path in modules])


def test_every_call_field_and_enum_is_rays(release):
    ours = Ours(rust_sources())
    comparison = Comparison(ours, release)
    assert comparison.mismatches == []
    if not IS_OLD_RAY:
        assert {*ours.messages, *ours.enums} - comparison.seen == {"Empty"}


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ('tag = "25")]\n    pub is_head_node', 'tag = "24")]\n    pub is_head_node', "is_head_node"),
        ('tag = "25")]\n    pub is_head_node', 'tag = "99")]\n    pub is_head_node', "is_head_node is missing"),
        ('uint64, tag = "23"', 'double, tag = "23"', "start_time_ms"),
        ('message, repeated, tag = "3")]\n    pub bundles', 'message, tag = "3")]\n    pub bundles', "bundles"),
        ("Draining = 4", "Draining = 5", "DRAINING"),
        ("IdleTermination = 1", "IdleTermination = 2", "PREEMPTION"),
        ("RayVersion(2, 36)", "RayVersion(2, 1)" if IS_OLD_RAY else "RayVersion(9, 0)", "RESCHEDULING"),
        ("/GetAllNodeInfo", "/GetEveryNode", "GetEveryNode is missing"),
        ("/GetClusterStatus", "/GetClusterResourceState", "kill the GCS"),
    ],
)
def test_a_mistake_is_noticed(release, right, wrong, complaint):
    ours = Ours({path: text.replace(right, wrong) for path, text in rust_sources().items()})
    assert any(complaint in mismatch for mismatch in Comparison(ours, release).mismatches)
