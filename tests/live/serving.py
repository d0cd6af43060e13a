"""Serve applications, and Serve's REST API."""

import os

import requests
from ray import serve
from rig import IS_OLD_RAY

PORT = 18000
# Serve then says after seconds, not half a minute, that a replica is not being scheduled.
IMPATIENT = {f"{prefix}SERVE_SLOW_STARTUP_WARNING{part}_S": "2" for prefix in ("", "RAY_") for part in ("", "_PERIOD")}


@serve.deployment
class Model:
    def __call__(self):
        return "ok"


def build(arguments):
    return Model.bind()


def config(**deployments):
    """One application for each name, with these options for its one deployment."""
    applications = [
        {
            "name": name,
            "route_prefix": f"/{name}",
            "import_path": "serving:build",
            "deployments": [{"name": "Model", **options}],
        }
        for name, options in deployments.items()
    ]
    return {"proxy_location": "HeadOnly", "http_options": {"port": PORT}, "applications": applications}


def call(cluster, method, body=None):
    headers = {} if IS_OLD_RAY else {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    url = f"{cluster.dashboard}/api/serve/applications/"
    return requests.request(method, url, json=body, headers=headers, timeout=120)


def deploy(cluster, body):
    call(cluster, "PUT", body).raise_for_status()


def deployments(cluster):
    """Each application's one deployment, once it is built."""
    reply = call(cluster, "GET")
    assert reply.ok, reply.text
    applications = reply.json()["applications"]
    return {name: app["deployments"]["Model"] for name, app in applications.items() if app["deployments"]}


def running(deployment):
    return [replica for replica in deployment["replicas"] if replica["state"] == "RUNNING"]
