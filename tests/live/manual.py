"""Runs the manual's shell examples as they are written, but for the names that a reader would fill in."""

import contextlib
import os
import re
import signal
import subprocess

from commands import Running
from rig import ROOT, wait_for

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# What each command that keeps running says once it works.
READY = {"web": "Serving", "server": "Serving", "up": "Ray is ready", "autoscale": "dry run", "--watch": "Watching"}
IN_KUBERNETES = re.compile(r"--cluster|--all-namespaces| -n ")
# These exit with 1 when they have a finding to report. Every other example must succeed.
REPORTS = re.compile(r"rayfit (why|check|status|jobs|plan|app list|app show)\b")
IN_SERVE = re.compile("rayfit app ")


def blocks(language, pages=PAGES):
    return [code for page in pages for code in re.findall(f"(?ms)^ *```{language}\n(.*?)^ *```", page.read_text())]


def lines(pages=PAGES):
    whole = "".join(blocks("sh", pages)).replace("\\\n", "")
    return [line.split("  #")[0].strip() for line in whole.splitlines() if line.strip()]


def follow(lines, names, folder, within=(), **env):
    """A command that keeps running does so until the next one of its kind. `within` is a command that runs each."""
    with contextlib.ExitStack() as running:
        for line in lines:
            for name, ours in names.items():
                line = line.replace(name, ours)
            command = [*within, "bash", "-c", f"cd {folder} && {line}"]
            ready = next((READY[word] for word in line.split() if word in READY), None)
            if line.startswith("export "):
                env.update([line.removeprefix("export ").split("=", 1)])
            elif ready:
                running.close()
                started = running.enter_context(Running(*command, env=env))
                running.callback(interrupt, started)
                started.until(ready)
            else:
                run_until_understood(command, {**os.environ, **env})


def interrupt(command):
    """Waits for it to end, since the next may need its ports."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(command.process.pid, signal.SIGINT)
    command.status()


def run_until_understood(command, env):
    """A server that has just started may not know the job yet."""
    results = []

    def is_understood():
        results.append(subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True))
        statuses = (0, 1) if REPORTS.search(command[-1]) else (0,)
        return results[-1].returncode in statuses and "error: " not in results[-1].stderr

    wait_for(is_understood, lambda: f"{command[-1]}\n{results[-1].stdout}{results[-1].stderr}")
