"""One container: its process, its restarts, its probes and its status."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import requests

from .inputs import Missing, expand

NAMESPACES = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
BACK_OFF = 5


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Container:
    def __init__(self, pod, spec):
        self.pod, self.spec, self.name = pod, spec, spec["name"]
        self.state, self.last_state = {"waiting": {"reason": "PodInitializing"}}, {}
        self.process, self.runs, self.is_ready = None, 0, False
        self.not_before, self.probed_at, self.failed_probes = 0, {}, 0

    def log(self, is_previous=False):
        run = self.runs - 1 if is_previous and "running" in self.state else self.runs
        return self.pod.folder / f"{self.name}-{run}.log"

    def exit_code(self):
        return self.state.get("terminated", {}).get("exitCode")

    def status(self):
        counts = {"ready": self.is_ready, "restartCount": max(self.runs - 1, 0)}
        names = {"name": self.name, "image": self.spec["image"], "imageID": ""}
        return names | counts | {"state": self.state, "lastState": self.last_state}

    def step(self, policy):
        if self.process and self.process.poll() is None:
            self._probe()
        elif self.process:
            code, self.process, self.is_ready = self.process.returncode, None, False
            code = code if code >= 0 else 128 - code
            self.state = {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed"}}
            if policy == "Always" or (policy == "OnFailure" and code):
                self.last_state, self.state = self.state, {"waiting": {"reason": "CrashLoopBackOff"}}
                self.not_before = time.monotonic() + BACK_OFF
        elif "waiting" in self.state and time.monotonic() >= self.not_before:
            self._start()

    def _start(self):
        image = self.pod.node.images.get(self.spec["image"])
        if not image:
            message = f'Back-off pulling image "{self.spec["image"]}"'
            self.state = {"waiting": {"reason": "ImagePullBackOff", "message": message}}
            return
        try:
            own_env, mounts = self.pod.inputs.env(self.spec), self.pod.inputs.mounts(self.spec)
        except Missing as missing:
            self.state = {"waiting": {"reason": "CreateContainerConfigError", "message": str(missing)}}
            return
        self.env = {"HOME": "/run/home", **self.pod.node.env, **image["env"], **own_env}
        words = (self.spec.get("command") or image["entrypoint"]) + self.spec.get("args", [])
        security = self.pod.spec.get("securityContext", {}) | self.spec.get("securityContext", {})
        # Ray must not meet this machine's own /tmp/ray.
        private = self.pod.inputs.volume({"name": f"{self.name}-ray"})
        spec = {
            "hostname": self.pod.name[:63],
            "mounts": {"/run/home": None, "/tmp/ray": private, **self.pod.names(), **image["files"], **mounts},
            "user": security.get("runAsUser"),
            "command": [expand(word, own_env) for word in words],
            "env": self.env,
        }
        self.runs += 1
        entry = [sys.executable, "-IS", Path(__file__).with_name("entry.py")]
        with self.log().open("w") as log:
            command = [*self.pod.sandbox.enter, *NAMESPACES, *entry]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, text=True)
        with self.process.stdin as stdin:
            json.dump(spec, stdin)
        self.state, self.started_at, self.failed_probes = {"running": {"startedAt": now()}}, time.monotonic(), 0

    def _is_due(self, kind, period):
        is_due = time.monotonic() - self.probed_at.get(kind, 0) >= period
        if is_due:
            self.probed_at[kind] = time.monotonic()
        return is_due

    def _probe(self):
        readiness, liveness = self.spec.get("readinessProbe"), self.spec.get("livenessProbe")
        # A pod that is not ready is asked every 2 s, so that tests do not wait out the delays.
        if not readiness:
            self.is_ready = True
        elif self._is_due("readiness", readiness["periodSeconds"] if self.is_ready else 2):
            self.is_ready = self._passes(readiness)
        is_past_delay = liveness and time.monotonic() - self.started_at >= liveness.get("initialDelaySeconds", 0)
        if is_past_delay and self._is_due("liveness", liveness["periodSeconds"]):
            self.failed_probes = 0 if self._passes(liveness) else self.failed_probes + 1
            if self.failed_probes >= liveness["failureThreshold"]:
                self.process.kill()

    def _passes(self, probe):
        with contextlib.suppress(requests.RequestException, subprocess.TimeoutExpired):
            if get := probe.get("httpGet"):
                ports = {port.get("name"): port["containerPort"] for port in self.spec.get("ports", [])}
                url = f"http://{self.pod.sandbox.address}:{ports.get(get['port'], get['port'])}"
                return requests.get(f"{url}/{get['path'].lstrip('/')}", timeout=10).ok
            command = [*self.pod.sandbox.enter, *probe["exec"]["command"]]
            env = self.env | {"PATH": f"{self.env['PATH']}:/usr/sbin"}
            return subprocess.run(command, env=env, capture_output=True, timeout=10).returncode == 0
        return False

    def stop(self, grace):
        if not self.process:
            return
        with contextlib.suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired):
            for first in psutil.Process(self.process.pid).children():
                first.terminate()
            self.process.wait(grace)
        self.process.kill()
        self.process.wait()
