"""Calls to the API server."""

import contextlib
import time

import requests


class Api:
    def __init__(self, url, token, certificate):
        self.url, self.token, self.certificate = url, token, certificate
        self.session = requests.Session()

    def call(self, method, path, body=None):
        """Returns None for what is not there. It waits out a restart of the server."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        while True:
            with contextlib.suppress(requests.RequestException):
                reply = self.session.request(
                    method, self.url + path, json=body, headers=headers, verify=self.certificate, timeout=30
                )
                if reply.status_code in (404, 409):
                    return None
                if reply.status_code < 500 and reply.status_code not in (403, 429):
                    assert reply.ok, reply.text
                    return reply.json()
            time.sleep(0.5)

    def get(self, namespace, plural, name):
        return self.call("GET", f"/api/v1/namespaces/{namespace}/{plural}/{name}")
