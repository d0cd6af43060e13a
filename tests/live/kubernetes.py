"""A real API server with no nodes and no operator."""

import contextlib
import json
import secrets
import subprocess
from pathlib import Path

import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from rig import free_port, wait_for

RAY, CORE = "/apis/ray.io/v1/namespaces/default", "/api/v1/namespaces/default"


def crd(kind):
    plural = kind.lower() + "s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.ray.io"},
        "spec": {
            "group": "ray.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {
                    "name": "v1",
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
                }
            ],
        },
    }


class Kubernetes:
    """Its contexts are `admin` and `nobody`, which may do only what it is granted."""

    def __init__(self, folder):
        self.programs = Path(
            subprocess.check_output([Path(__file__).parents[2] / "scripts/kubernetes"], text=True).strip()
        )
        self.folder, self.config = folder, folder / "kubeconfig"

    @contextlib.contextmanager
    def running(self):
        store, peers, port = (f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port())
        key, tokens = self.folder / "key.pem", {user: secrets.token_hex(8) for user in ("admin", "nobody")}
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        key.write_bytes(rsa.generate_private_key(65537, 2048).private_bytes(*form))
        (self.folder / "tokens").write_text(f"{tokens['admin']},admin,1,system:masters\n{tokens['nobody']},nobody,2\n")
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(self.folder / "apiserver.crt")}
        config = {
            "current-context": "admin",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": token}} for user, token in tokens.items()],
            "contexts": [{"name": user, "context": {"cluster": "test", "user": user}} for user in tokens],
        }
        self.config.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        commands = [
            f"etcd --data-dir={self.folder}/etcd --listen-client-urls={store} --advertise-client-urls={store}"
            f" --listen-peer-urls={peers}",
            f"kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1"
            f" --secure-port={port} --cert-dir={self.folder} --endpoint-reconciler-type=none"
            f" --service-cluster-ip-range=10.0.0.0/24 --service-account-issuer=test --service-account-key-file={key}"
            f" --service-account-signing-key-file={key} --token-auth-file={self.folder}/tokens"
            " --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount",
        ]
        self.url, self.token, self.api_command = server["server"], tokens["admin"], commands[1]
        with contextlib.ExitStack() as self.stack:
            self._start(commands[0])
            self.start_api()
            yield self

    def _start(self, command):
        program, *arguments = command.split()
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen([self.programs / program, *arguments], stdout=log, stderr=log)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def start_api(self):
        self.api = self._start(self.api_command)
        wait_for(lambda: self.kubectl("get", "--raw=/readyz", check=False), (self.folder / "log").read_text)

    def define(self, *kinds):
        for kind in kinds:
            self.kubectl("create", "-f-", stdin=crd(kind))
        wait_for(lambda: all(self.call("GET", f"{RAY}/{kind.lower()}s", check=False) for kind in kinds))

    def call(self, method, path, body=None, check=True):
        """Quicker than kubectl. A patch is a merge patch."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        reply = requests.request(
            method, self.url + path, json=body, headers=headers, verify=self.folder / "apiserver.crt", timeout=10
        )
        assert reply.ok or not check, reply.text
        return reply.json() if reply.ok else None

    def kubectl(self, *arguments, stdin=None, check=True):
        command = [
            self.programs / "kubectl",
            f"--kubeconfig={self.config}",
            f"--cache-dir={self.folder}/cache",
            *arguments,
        ]
        result = subprocess.run(command, input=stdin and json.dumps(stdin), capture_output=True, text=True)
        assert result.returncode == 0 or not check, result.stderr
        return result.stdout
