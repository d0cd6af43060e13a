"""The five commands that watch a cluster, at their default intervals, and what each shows now."""

import contextlib
import json
import re
import time

import requests
from commands import Running
from rig import free_port, wait_for
from terminal import Terminal

IDLE_FOR = 10
ALL = ("status", "top", "reclaim", "web", "autoscale")


def screen(output):
    """The rows that a full-screen program has drawn."""
    rows, row, column = {}, 0, 0
    for at_row, at_column, letter in re.findall(r"\x1b\[(\d+);(\d+)H|\x1b\[[?\d;]*[a-zA-Z]|(.)", output):
        if at_row:
            row, column = int(at_row) - 1, int(at_column) - 1
        elif letter:
            rows.setdefault(row, [" "] * 200)[column] = letter
            column += 1
    return "\n".join("".join(rows[row]).rstrip() for row in sorted(rows))


def lines(command):
    return [json.loads(line) for line in command.out.split("\n")[:-1]]


class Watchers(contextlib.ExitStack):
    def start(self, address, kubeconfig):
        def start(*arguments):
            running = Running("rayfit", *arguments, "--address", address, env={"KUBECONFIG": str(kubeconfig)})
            return self.enter_context(running)

        self.port = free_port()
        self.status = start("status", "--watch", "--json")
        self.top = self.enter_context(Terminal("top", "--address", address))
        self.reclaim = start("reclaim", "--watch", "--yes", "--idle-for", f"{IDLE_FOR}s", "--keep", "asked")
        self.web = start("web", "--listen", f"127.0.0.1:{self.port}")
        self.autoscale = start("autoscale", "--cluster", "demo", "--json")
        self.web.until("Serving")
        self.reclaim.until("Watching")
        self.autoscale.until("Scaling RayCluster")
        self.top.expect("Nodes")
        wait_for(lambda: lines(self.status), self.describe)

    def get(self, path):
        return requests.get(f"http://127.0.0.1:{self.port}/{path}", timeout=60)

    def screen(self):
        return screen(self.top.read())

    def is_current(self, name):
        if name == "top":
            return "Out of date" not in self.screen()
        if name == "web":
            return "rayfit_cluster_up 1" in self.get("metrics").text
        return getattr(self, name).err.endswith(("answers again.\n", "Watching.\n")) or not getattr(self, name).err

    def is_lost(self, name):
        return not self.is_current(name)

    def nodes(self, name):
        if name == "status":
            return len(lines(self.status)[-1]["nodes"])
        text, pattern = (
            (self.screen(), r"on (\d+) node") if name == "top" else (self.get("metrics").text, r"nodes (\d+)")
        )
        return int(found[1]) if (found := re.search(pattern, text)) else None

    def is_measuring(self, name):
        return "Nothing is measured" not in (self.screen() if name == "top" else self.get("live").text)

    def changes(self):
        """What the two that act have done to the cluster."""
        removed = [f"removed {line['name']}" for line in lines(self.reclaim) if line["action"] == "removed"]
        kinds = ("launch", "drain", "remove", "withdraw", "failure")
        return removed + [line["event"] for line in lines(self.autoscale) if line["event"] in kinds]

    def until(self, what, holds, names=ALL):
        """Prints how long each took, which `pytest -s` shows."""
        started, took = time.monotonic(), {}

        def all_hold():
            self.top.read()
            assert all(getattr(self, name).process.poll() is None for name in ALL), self.describe()
            took.update({name: time.monotonic() - started for name in names if name not in took and holds(name)})
            return len(took) == len(names)

        wait_for(all_hold, lambda: f"{what}: only {list(took)}\n{self.describe()}")
        print(f"\n{what:32}", *(f"{name} {took[name]:.1f} s;" for name in names), end="")

    def describe(self):
        said = {name: getattr(self, name).err for name in ALL if name != "top"}
        return f"{json.dumps(said, indent=1)}\n{self.reclaim.out}{self.autoscale.out}{self.screen()}"
