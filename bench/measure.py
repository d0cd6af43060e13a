"""The CPU time and peak memory of one command."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass

# Linux charges a child with the peak memory of the process that forked it. So each command is started by a shell,
# which is small, and collected by a subreaper (prctl option 36) when the shell exits. It is held back until then,
# or the shell would collect a quick one itself.
COLLECTOR = """
import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
out, command = sys.argv[1], sys.argv[2:]
held, release = os.pipe()
script = 'exec 3<&0; { read _ <&3; exec "$@"; } >"$0" 2>&1 & echo $!'
pid = int(subprocess.check_output(["sh", "-c", script, out, *command], stdin=held))
os.close(release)
_, status, usage = os.wait4(pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


@dataclass
class Cost:
    cpu_seconds: float
    mebibytes: float


def measure(command: list[str], must_print: str, status: int | None = None) -> Cost:
    with tempfile.NamedTemporaryFile("r") as output:
        cpu, memory, ended = subprocess.check_output([sys.executable, "-c", COLLECTOR, output.name, *command]).split()
        printed = output.read()
    if must_print not in printed:
        sys.exit(f"{command[0]} did not print {must_print!r}:\n{printed}")
    if status not in (None, int(ended)):
        sys.exit(f"{command[0]} exited with {int(ended)}, not {status}:\n{printed}")
    return Cost(float(cpu), float(memory))


def median(costs: list[Cost]) -> Cost:
    return Cost(statistics.median(c.cpu_seconds for c in costs), statistics.median(c.mebibytes for c in costs))
