"""The hand-written gRPC messages against the descriptors in this Ray's wheel."""

import re
from pathlib import Path

import pytest
from google.protobuf import descriptor_pool
from ray.core.generated import autoscaler_pb2, gcs_service_pb2  # noqa: F401
from rig import IS_OLD_RAY

pytestmark = pytest.mark.any_ray

GCS = Path(__file__).parents[2] / "crates/cluster/src/gcs"
TYPES = {
    1: "double",
    3: "int64",
    4: "uint64",
    5: "int32",
    8: "bool",
    9: "string",
    11: "message",
    12: "bytes",
    13: "uint32",
    14: "int32",
}
RENAMED = {"raylet_id": "node_id", "added_num": "added", "min_bundles": "resource_requests"}
# The same on the wire.
ALIKE = {("bytes", "message"), ("bool", "int32")}
ONLY_IN_OLD_RAY = {"pending_node_assignment_ts", "submitted_to_worker_ts", "running_ts", "finished_ts", "failed_ts"}


def descriptor(name):
    for package in ("ray.rpc", "ray.rpc.autoscaler"):
        try:
            return descriptor_pool.Default().FindMessageTypeByName(f"{package}.{name}")
        except KeyError:
            continue
    return None


def declared():
    pattern = r"(?:/// `([\w.]+)`\n)?#\[derive\(Message\)\]\npub struct (\w+) \{(.*?)\}"
    for full_name, name, body in re.findall(pattern, (GCS / "wire.rs").read_text(), re.DOTALL):
        for kind, tag, field in re.findall(r'#\[prost\((.*), tag = "(\d+)"\)\]\s+pub (?:r#)?(\w+)', body):
            yield full_name or name, field, int(tag), kind


def test_every_field_has_rays_number_and_type():
    fields = list(declared())
    assert len(fields) > 100
    for message, name, tag, kind in fields:
        if IS_OLD_RAY and message == "PubMessage":
            continue  # It is sent only to a service that old Ray lacks.
        theirs = descriptor(message) and descriptor(message).fields_by_number.get(tag)
        if not theirs:
            assert IS_OLD_RAY or name in ONLY_IN_OLD_RAY, (message, name)
            continue
        assert RENAMED.get(theirs.name, theirs.name) == name, message
        if kind.startswith("btree_map"):
            assert kind == 'btree_map = "{}, {}"'.format(*(TYPES[part.type] for part in theirs.message_type.fields))
        else:
            ours = re.match(r"\w+", kind)[0]
            assert ours == TYPES[theirs.type] or (ours, TYPES[theirs.type]) in ALIKE, (message, name)


def test_the_call_that_can_kill_the_gcs_is_never_made():
    methods = re.findall(r'"/([\w.]+)/(\w+)"', "".join(path.read_text() for path in GCS.glob("*.rs")))
    assert methods
    for service, method in methods:
        if IS_OLD_RAY and service == "ray.rpc.ObservabilityPubSubService":
            continue
        request = descriptor_pool.Default().FindServiceByName(service).methods_by_name[method].input_type
        assert "last_seen_cluster_resource_state_version" not in request.fields_by_name
