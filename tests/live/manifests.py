"""Random KubeRay manifests: a sound one, with a few edits that the operator may or may not take."""

import copy

HEAD_ENV = "head.template.spec.containers.0.env"
REDIS = {"redisAddress": "redis:6379"}
RULES = [{"policy": "DeleteWorkers", "condition": {"jobStatus": "FAILED"}}]


def variable(name, value):
    return [{"name": name, "value": value}]


# Each edit is a path and the values that it may be given. `limits` and `requests` are the worker's, and `cluster` is
# the cluster's spec, wherever the kind has it.
SIZES = {
    "limits.cpu": [1, "500m", "1500m", "2.5", 8, "0", None],
    "limits.memory": ["1Gi", "500M", "1.5Gi", "2e9", 3000000000, None],
    "limits.nvidia~com/gpu": [0, 1, "2", None],
    "limits.amd~com/gpu": [None, None, None, 1],
    "limits.nvidia~com/mig-1g~5gb": [None, None, None, 2],
    "limits.google~com/tpu": [None, None, 4],
    "limits.aws~amazon~com/neuroncore": [None, None, None, 2],
    "requests.cpu": [None, None, "250m"],
    "requests.memory": [None, None, "100Mi"],
    "worker.numOfHosts": [None, 1, 2],
    "worker.replicas": [1, 2, 5],
    "worker.minReplicas": [None, 0, 2],
    "worker.maxReplicas": [None, 2, 3],
}
EDITS = {
    "worker.rayStartParams.num-cpus": ["0", "3", 3],
    "worker.rayStartParams.num-gpus": ["0", "4"],
    "worker.rayStartParams.memory": ["1000000"],
    "worker.rayStartParams.resources": ['"{\\"a\\": 1, \\"b\\": 2}"', """'{"TPU": 8}'""", '{"a": 1, "b": 2}'],
    "worker.rayStartParams.labels": ["a=b"],
    "worker.rayStartParams": [None],
    "worker.resources": [
        {"CPU": "2"},
        {"cpu": "1500m", "nvidia.com/gpu": "1"},
        {"memory": "1Gi", "a": "3"},
        {"CPU": 2},
    ],
    "worker.labels": [{"zone": "a"}, {"ray.io/market-type": "spot"}, {"zone": "a b"}],
    "worker.template.metadata.labels": [{"team": "vision"}],
    "worker.groupName": ["GPU", "gpu_group", "g" * 64, "a.b"],
    "worker.minReplicas": [4, -1, "1"],
    "worker.idleTimeoutSeconds": [30, -1],
    "worker.priority": [0, 5],
    "worker.template.spec.restartPolicy": ["Never", "Always"],
    "worker.template.spec.containers": [[]],
    "requests.cpu": [64, 0.5],
    "requests.nvidia~com/gpu": [1],
    "limits.memory": ["4GB"],
    "head.rayStartParams.num-cpus": ["0"],
    "head.rayStartParams.redis-password": ["secret"],
    "head.rayStartParams.redis-username": ["ray"],
    "head.template.spec.restartPolicy": ["Always"],
    "head.headService.metadata.name": ["own"],
    HEAD_ENV: [
        variable("RAY_enable_autoscaler_v2", "1"),
        variable("RAY_enable_autoscaler_v2", "0"),
        variable("RAY_REDIS_ADDRESS", "redis:6379"),
        variable("REDIS_PASSWORD", "secret"),
    ],
    "cluster.gcsFaultToleranceOptions": [REDIS],
    "metadata.annotations": [{"ray.io/ft-enabled": "true"}, {"ray.io/external-storage-namespace": "a"}],
    "cluster.enableInTreeAutoscaling": [True, True, True, "true"],
    "cluster.autoscalerOptions.version": ["v1", "v2", "v2"],
    "cluster.autoscalerOptions.idleTimeoutSeconds": [0, -5],
    "cluster.rayVersion": ["2.46.0", "2.53.0", None],
    "cluster.authOptions": [{"mode": "token"}, {"mode": "disabled"}, {"mode": "token", "enableK8sTokenAuth": True}],
}
OWN_EDITS = {
    "RayCluster": {},
    "RayService": {"spec.rayClusterDeletionDelaySeconds": [0, -1], "spec.upgradeStrategy.type": ["None"]},
    "RayJob": {
        "spec.shutdownAfterJobFinishes": [True],
        "spec.ttlSecondsAfterFinished": [0, 60, -1],
        "spec.activeDeadlineSeconds": [0, 3600],
        "spec.backoffLimit": [-1, 0, 2],
        "spec.submissionMode": ["HTTPMode", "InteractiveMode", "SidecarMode"],
        "spec.submitterConfig": [{"backoffLimit": 1}],
        "spec.deletionStrategy.deletionRules": [RULES],
        "spec.runtimeEnvYAML": ["pip: [numpy]", "pip: [numpy"],
    },
}


def sound(kind, name):
    container = {"name": "ray", "image": "rayproject/ray:2.61.0", "resources": {"limits": {"cpu": 1}, "requests": {}}}
    head = {"rayStartParams": {}, "template": {"spec": {"containers": [container]}}}
    worker = {"groupName": "work", "replicas": 1, **copy.deepcopy(head)}
    cluster = {"rayVersion": "2.61.0", "headGroupSpec": head, "workerGroupSpecs": [worker]}
    spec = {
        "RayCluster": cluster,
        "RayService": {"rayClusterConfig": cluster},
        "RayJob": {"entrypoint": "true", "rayClusterSpec": cluster},
    }[kind]
    manifest = {"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    sizes = worker["template"]["spec"]["containers"][0]["resources"]
    return manifest, {**manifest, "cluster": cluster, "head": head, "worker": worker, **sizes}


def put(parts, path, value):
    """A tilde in the path stands for a dot in a key."""
    *steps, last = (step.replace("~", ".") for step in path.split("."))
    for step in steps:
        parts = parts[int(step)] if isinstance(parts, list) else parts.setdefault(step, {})
    if value is None:
        parts.pop(last, None)
    else:
        parts[last] = copy.deepcopy(value)


def random_manifest(random, name):
    """Returns it with the edits that were made, for a failure to show."""
    kind = random.choice(list(OWN_EDITS))
    manifest, parts = sound(kind, name)
    chosen = random.sample(list(EDITS.items()), random.randint(0, 4))
    chosen += [edit for edit in OWN_EDITS[kind].items() if random.random() < 0.2]
    edits = [(path, random.choice(values)) for path, values in [*SIZES.items(), *chosen]]
    for path, value in edits:
        put(parts, path, value)
    return manifest, edits[len(SIZES) :]
