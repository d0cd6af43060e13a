"""A command whose output is read while it runs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from rig import Cluster, wait_for


class Running:
    def __init__(self, *command, env=None):
        self.folder = tempfile.TemporaryDirectory()
        with open(f"{self.folder.name}/out", "w") as out, open(f"{self.folder.name}/err", "w") as err:
            env = {**os.environ, "PYTHONUNBUFFERED": "1", **(env or {})}
            self.process = subprocess.Popen(
                list(map(str, command)),
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    @property
    def out(self):
        return Path(self.folder.name, "out").read_text()

    @property
    def err(self):
        return Path(self.folder.name, "err").read_text()

    def until(self, text):
        def is_said():
            has_exited = self.process.poll() is not None
            said = " ".join((self.out + self.err).split())
            assert text in said or not has_exited, said
            return text in said

        wait_for(is_said, lambda: self.out + self.err)

    def status(self):
        wait_for(lambda: self.process.poll() is not None, lambda: self.out + self.err)
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            Cluster.kill(psutil.Process(self.process.pid))
        self.folder.cleanup()


def driver(code):
    """A command for a job on the cluster at RAY_ADDRESS."""
    start = "import os, signal, sys, time, ray; from work import *; ray.init(_node_ip_address='127.0.0.1')\n"
    return [sys.executable, "-c", start + code]
