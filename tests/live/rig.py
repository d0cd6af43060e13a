"""Real Ray clusters on loopback, and the rayfit binary."""

import contextlib
import itertools
import json
import os
import random
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import ray
import schemas

IS_OLD_RAY = ray.__version__ == "2.9.3"
ROOT = Path(__file__).parents[2]
RAY = str(Path(sys.executable).with_name("ray"))
TWO_NODES = (
    {"CPU": 4, "GPU": 2, "accelerator_type:T4": 1, "trainer": 1, "labels": {"zone": "a"}},
    {"CPU": 3, "GPU": 1, "labels": {"zone": "b"}},
)
SMALL_STORE = 80 << 20
PATIENCE = int(os.environ.get("PATIENCE", 240))
LONGEST_PAUSE = 1
# Ray frees what an ended job held within this many seconds.
USUAL_CLEAN_UP = 10
# These lie below the ports that the kernel hands out.
FIRST_WORKER_PORTS = itertools.cycle(range(20000, 32000, 300))
# So do these, of which Ray reserves none and a browser refuses none. Each process takes them in an order of its own.
SERVER_PORTS = itertools.cycle(random.sample(range(6700, 8000), 1300))

os.environ["RAYFIT_BINARY"] = os.environ["RAYFIT"]
os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(16))
os.environ.update(
    # Declared CPUs are many and real ones are few, so start no worker before it is needed.
    RAY_enable_worker_prestart="0",
    RAY_prestart_worker_first_driver="0",
    RAY_memory_monitor_refresh_ms="0",
    # Otherwise workers starve whenever anything else keeps the cores busy.
    RAY_worker_niceness="0",
    # A task that dies in `ray.shutdown()` has its retry reported over the closed socket, and Ray then ends the driver.
    RAY_enable_output_error_log_if_still_retry="0",
    # Serve kills a proxy that is not up in 5 s, and fails the request that started it.
    RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S=str(PATIENCE),
    RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S=str(PATIENCE),
    AUTOSCALER_UPDATE_INTERVAL_S="1",
    PYTHONPATH=os.pathsep.join(map(str, [Path(__file__).parent, ROOT / "python"])),
    PATH=os.pathsep.join(
        map(str, [Path(os.environ["RAYFIT"]).parent, Path(sys.executable).parent, os.environ["PATH"]])
    ),
)


def wait_for(probe, describe=lambda: "", pause=0.2):
    """Returns the first true value of `probe`. A long wait asks less often, to leave the CPU to what it waits for."""
    started = time.monotonic()
    while not (value := probe()):
        waited = time.monotonic() - started
        assert waited < PATIENCE, f"still not so after {PATIENCE} s\n{describe()}"
        time.sleep(max(pause, min(waited / 15, LONGEST_PAUSE)))
    return value


def free_port():
    """Returns a port that the kernel will not give to another process before its server has started."""
    for port in SERVER_PORTS:
        with contextlib.suppress(OSError), socket.socket() as trial:
            trial.bind(("", port))
            return port


def is_listening(ip, port):
    with socket.socket() as client:
        return client.connect_ex((ip, port)) == 0


def worker_ports():
    """Returns the first and last port for a node's workers, or zeros if they may choose.

    Where workers choose their own, old Ray records each driver at port 0, and its job table then waits ever longer for
    a connection to that. So there each node gets a range, as on a real cluster.
    """
    first = next(FIRST_WORKER_PORTS) if IS_OLD_RAY else 0
    return first, first + 299 if first else 0


def rayfit(*arguments, env=None, stdin=None):
    """`env` adds variables, or with None removes them."""
    env = {name: value for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    command = [os.environ["RAYFIT"], *map(str, arguments)]
    result = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True, timeout=PATIENCE)
    schemas.validate_output(arguments, result.stdout)
    return result


class Report:
    def __init__(self, *arguments, **options):
        result = rayfit("why", "--json", *arguments, **options)
        assert result.returncode in (0, 1), result.stderr
        self.status = result.returncode
        self.json = json.loads(result.stdout)
        assert "error" not in self.json, result.stderr
        self.findings = self.json["findings"]
        self.codes = {finding["code"] for finding in self.findings}
        self.gaps = {gap["code"]: gap for gap in self.json["gaps"]}

    def __getitem__(self, code):
        (finding,) = (finding for finding in self.findings if finding["code"] == code)
        return finding

    def fix(self, code, kind="rewrite"):
        return next(fix for fix in self[code]["fixes"] if fix["kind"] == kind)


class Cluster:
    """Each node is a `ray start --block` of our own, given as a dict of its resources."""

    def __init__(self, *nodes, dashboard=False, logs=False, env=None, head_arguments=lambda address: [], address=None):
        self.address = address or f"127.0.0.1:{free_port()}"
        self.dashboard = f"http://127.0.0.1:{free_port()}" if dashboard else None
        # Only the dashboard has a use for each node's metrics agent.
        self.env = {"IDLE_AGENTS": "" if dashboard else "metrics", **(env or {})}
        self.nodes = []
        head = ["--head", f"--port={self.address.split(':')[1]}", f"--include-dashboard={dashboard}"]
        head += head_arguments(self.address)
        if dashboard:
            head += [f"--dashboard-port={self.dashboard.split(':')[2]}", f"--ray-client-server-port={free_port()}"]
        try:
            self._start(nodes[0], head, logs)
            for node in nodes[1:]:
                self.add(node)
        except BaseException:
            self.close()
            raise

    def add(self, node):
        return self._start(node, [f"--address={self.address}"])

    def _start(self, node, arguments, logs=False):
        """A log monitor is an idle node's largest use of CPU, so one runs only if `logs` must reach drivers."""
        resources = dict(node)
        own_env = resources.pop("env", {})
        first_port, last_port = worker_ports()
        ip, agent_port = resources.pop("ip", "127.0.0.1"), free_port()
        labels = ",".join(f"{key}={value}" for key, value in resources.pop("labels", {}).items())
        command = [
            *(RAY, "start", "--block", "--disable-usage-stats", f"--node-ip-address={ip}", *arguments),
            f"--num-cpus={resources.pop('CPU', 0)}",
            f"--num-gpus={resources.pop('GPU', 0)}",
            f"--resources={json.dumps(resources)}",
            f"--object-store-memory={SMALL_STORE}",
            f"--dashboard-agent-listen-port={agent_port}",
            f"--min-worker-port={first_port}",
            f"--max-worker-port={last_port}",
            *([f"--labels={labels}"] if labels and not IS_OLD_RAY else []),
            *([] if IS_OLD_RAY else [f"--include-log-monitor={logs}"]),
        ]
        log = Path(os.environ.get("RAY_TMPDIR", "/tmp"), f"start-{secrets.token_hex(4)}.log")
        with log.open("w") as output:
            env = {**os.environ, **self.env, **own_env, "PYTHONUNBUFFERED": "1"}
            self.nodes.append(psutil.Popen(command, env=env, stdout=output, stderr=output))
        wait_for(lambda: "Ray runtime started" in log.read_text() or self.nodes[-1].poll() is not None, log.read_text)
        assert self.nodes[-1].poll() is None, log.read_text()
        # The dashboard refuses a job if the head's agent takes more than 10 s to start.
        if self.dashboard and "--head" in arguments and "metrics" not in env["IDLE_AGENTS"]:
            wait_for(lambda: is_listening(ip, agent_port), log.read_text)
        if IS_OLD_RAY and not logs:
            # It has no flag for this, and ends the node if a child exits.
            for child in self.nodes[-1].children():
                if any(word.endswith("log_monitor.py") for word in child.cmdline()):
                    child.suspend()
        return self.nodes[-1]

    @staticmethod
    def kill(node):
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [node, *node.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        node.wait()

    def close(self):
        for node in reversed(self.nodes):
            self.kill(node)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @contextlib.contextmanager
    def driver(self, **options):
        """Connects this process as a job, once the cluster has forgotten the last one."""
        self.clear()
        with self.connected(**options):
            yield self

    @contextlib.contextmanager
    def connected(self, **options):
        ray.init(address=self.address, _node_ip_address="127.0.0.1", log_to_driver=False, **options)
        try:
            yield self
        finally:
            ray.shutdown()

    def wait_until_empty(self):
        wait_for(self._is_empty, lambda: self.text("status"))

    def clear(self):
        """Waits until ended jobs have let go, and removes any group that Ray has leaked."""
        overdue = time.monotonic() + USUAL_CLEAN_UP

        def is_cleared():
            if time.monotonic() > overdue:
                print(rayfit("reclaim", "--yes", "--address", self.address).stdout)
            return self._is_empty()

        wait_for(is_cleared, lambda: self.text("status"))

    def _is_empty(self):
        status = json.loads(rayfit("status", "--json", "--address", self.address).stdout)
        is_free = all(r["free"] == r["total"] for r in status["resources"] if r["name"] != "object_store_memory")
        return is_free and not status["holders"] and not any(finding["count"] for finding in status["findings"])

    def shell(self, command):
        subprocess.run(command, shell=True, check=True, env={**os.environ, "RAY_ADDRESS": self.address})

    def text(self, command="why"):
        result = rayfit(command, "--address", self.address)
        return result.stdout + result.stderr

    def why(self, address=None):
        return Report("--address", address or self.address)

    def until(self, holds, address=None):
        """The first report of which `holds` is true."""
        return wait_for(
            lambda: holds(report := self.why(address)) and report,
            lambda: rayfit("why", "--address", address or self.address).stdout,
        )

    def expect(self, *expected, address=None):
        """Waits until the findings are exactly these, each given as "severity code"."""
        return self.until(lambda report: verdict(report) == sorted(expected), address)


def verdict(report):
    return sorted(f"{finding['severity']} {finding['code']}" for finding in report.findings)
