"""A cluster whose parts can be killed, frozen and started again."""

import contextlib
import subprocess
import tempfile

import psutil
from rig import ROOT, Cluster, free_port, wait_for

# Ray takes 15 s to call a node dead.
QUICK_DEATHS = {"RAY_health_check_initial_delay_ms": "0", "RAY_health_check_period_ms": "1000"}


@contextlib.contextmanager
def redis():
    programs, port = subprocess.check_output([ROOT / "scripts/redis"], text=True).strip(), free_port()
    command = [f"{programs}/redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    ping = [f"{programs}/redis-cli", "-p", str(port), "ping"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as it,
    ):
        try:
            wait_for(lambda: subprocess.run(ping, capture_output=True).returncode == 0)
            yield f"127.0.0.1:{port}"
        finally:
            it.kill()


class Part:
    """One process of a node, with its children."""

    def __init__(self, node, name):
        (self.process,) = (child for child in node.children() if name in " ".join(child.cmdline()[:3]))
        self.command, self.env = self.process.cmdline(), self.process.environ()

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [self.process, *self.process.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()

    def start(self):
        self.process = psutil.Popen(self.command, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@contextlib.contextmanager
def frozen(parent):
    family = [parent, *parent.children(recursive=True)]
    for process in family:
        process.suspend()
    try:
        yield
    finally:
        for process in family:
            process.resume()


class Fragile(Cluster):
    """A head with no CPU, and no dashboard until that is started. Given a Redis, its GCS comes back with its state."""

    def __init__(self, store=None, address=None):
        env = {"RAY_enable_autoscaler_v2": "1", "RAY_gcs_rpc_server_reconnect_timeout_s": "600", **QUICK_DEATHS}
        env["IDLE_AGENTS"] = "metrics runtime-env"
        head = {"env": {"RAY_CLOUD_INSTANCE_ID": "head", "RAY_NODE_TYPE_NAME": "headgroup"}}
        head["env"] |= {"RAY_REDIS_ADDRESS": store} if store else {}
        self.parts = []
        super().__init__(head, env=env, address=address, head_arguments=lambda _: ["--no-monitor"])
        # It would end the whole node with its first child.
        self.nodes[0].suspend()
        self.parts = self.gcs, self.board = Part(self.nodes[0], "gcs_server"), Part(self.nodes[0], "dashboard.py")

        # Each module is a process, and these are the ones that rayfit asks.
        port = free_port()
        self.board.kill()
        self.board.command.remove("--disable-frontend")
        self.board.command += [f"--port={port}", "--modules-to-load=NodeHead,JobHead,StateHead"]
        self.dashboard = f"http://127.0.0.1:{port}"

    def close(self):
        for part in self.parts:
            part.kill()
        super().close()
