"""A real API server, and the programs that talk to it."""

import contextlib
import json
import os
import secrets
import subprocess
from pathlib import Path

import psutil
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from rig import ROOT, Cluster, free_port, wait_for

RAY, CORE = "/apis/ray.io/v1/namespaces/default", "/api/v1/namespaces/default"


def tool(script):
    """The folder into which a script has installed a tool."""
    return Path(subprocess.check_output([ROOT / "scripts" / script], text=True).strip())


def crd(kind):
    """One that takes any object, for tests that write statuses themselves."""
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

    def __init__(self, folder, host="127.0.0.1"):
        self.programs, self.host = tool("kubernetes"), host
        self.folder, self.config = folder, folder / "kubeconfig"
        self.session = requests.Session()
        # Without a node there is no controller to make the accounts.
        self.plugins_off = "ServiceAccount" if host == "127.0.0.1" else "TaintNodesByCondition"

    @contextlib.contextmanager
    def running(self):
        store, peers, port = (f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port())
        key, tokens = self.folder / "key.pem", {user: secrets.token_hex(8) for user in ("admin", "nobody")}
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        key.write_bytes(rsa.generate_private_key(65537, 2048).private_bytes(*form))
        (self.folder / "tokens").write_text(f"{tokens['admin']},admin,1,system:masters\n{tokens['nobody']},nobody,2\n")
        server = {"server": f"https://{self.host}:{port}", "certificate-authority": str(self.folder / "apiserver.crt")}
        config = {
            "current-context": "admin",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": token}} for user, token in tokens.items()],
            "contexts": [{"name": user, "context": {"cluster": "test", "user": user}} for user in tokens],
        }
        self.config.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        commands = [
            f"etcd --data-dir={self.folder}/etcd --listen-client-urls={store} --advertise-client-urls={store}"
            f" --listen-peer-urls={peers} --unsafe-no-fsync",
            f"kube-apiserver --etcd-servers={store} --bind-address={self.host} --advertise-address={self.host}"
            f" --secure-port={port} --cert-dir={self.folder} --endpoint-reconciler-type=none"
            f" --service-cluster-ip-range=10.0.0.0/16 --service-account-issuer=test --service-account-key-file={key}"
            f" --service-account-signing-key-file={key} --token-auth-file={self.folder}/tokens"
            f" --authorization-mode=RBAC --disable-admission-plugins={self.plugins_off}",
        ]
        self.url, self.token, self.api_command = server["server"], tokens["admin"], commands[1]
        with contextlib.ExitStack() as self.stack:
            self.start_own(commands[0])
            self.start_api()
            yield self

    def start(self, name, command, env=None):
        """Runs a program until the API server ends, with its output in NAME.log."""
        with (self.folder / f"{name}.log").open("a") as log:
            # Go's garbage collector would otherwise be a large part of each program's start.
            env = {**os.environ, "KUBECONFIG": str(self.config), "GOGC": "400", **(env or {})}
            process = psutil.Popen(list(map(str, command)), env=env, stdout=log, stderr=log)
        self.stack.callback(Cluster.kill, process)
        return process

    def start_own(self, command):
        program, *arguments = command.split()
        return self.start(program, [self.programs / program, *arguments])

    def start_api(self):
        self.api = self.start_own(self.api_command)
        wait_for(self._is_ready, lambda: self.log("kube-apiserver"))

    def _is_ready(self):
        # The server writes its certificate, and then listens.
        with contextlib.suppress(OSError):
            return self.request("GET", "/readyz").ok

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()[-3000:]

    def install_crds(self, folder):
        self.kubectl("create", "-f", folder)
        self.kubectl("wait", "--for=condition=Established", "--timeout=120s", "crds", "--all")

    def apply(self, *objects):
        self.kubectl("apply", "-f-", stdin={"apiVersion": "v1", "kind": "List", "items": list(objects)})

    def define(self, *kinds):
        for kind in kinds:
            self.kubectl("create", "-f-", stdin=crd(kind))
        wait_for(lambda: all(self.call("GET", f"{RAY}/{kind.lower()}s", check=False) for kind in kinds))

    def request(self, method, path, body=None):
        """Quicker than kubectl. A patch is a merge patch."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        return self.session.request(
            method, self.url + path, json=body, headers=headers, verify=self.folder / "apiserver.crt", timeout=60
        )

    def call(self, method, path, body=None, check=True):
        reply = self.request(method, path, body)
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
