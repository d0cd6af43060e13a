"""Finds and calls the `rayfit` binary."""

from __future__ import annotations

import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Any

from ._errors import Error, Unreachable

_FAILURES: dict[int, type[Exception]] = {2: ValueError, 3: Unreachable}


@functools.cache
def _installed() -> str | None:
    """The wheel's own comes first, since the two speak a private format."""
    try:
        files = metadata.files("rayfit") or []
    except metadata.PackageNotFoundError:
        files = []
    paths = [str(file.locate()) for file in files if file.name in ("rayfit", "rayfit.exe")]
    # `pip install --target` moves it from where the record says.
    beside = shutil.which("rayfit", path=os.path.join(os.path.dirname(os.path.dirname(__file__)), "bin"))
    return next(filter(os.path.isfile, paths), beside)


def find() -> str:
    path = os.environ.get("RAYFIT_BINARY") or _installed() or shutil.which("rayfit")
    if path is None:
        raise Error("the rayfit binary is missing; install the package again, or set RAYFIT_BINARY to its path")
    return path


def address_flags(address: str | None) -> list[str]:
    """With no address and no connected Ray, the binary takes RAY_ADDRESS or the local cluster."""
    ray = sys.modules.get("ray")
    if address is None and ray is not None and ray.is_initialized():
        address = ray.get_runtime_context().gcs_address
    return [] if address is None else [f"--address={address}"]


def call(command: str, arguments: Sequence[str], stdin: str = "") -> tuple[dict[str, Any], bool]:
    """The report, and whether the exit status was 0."""
    words = [find(), command, "--json", "--with-text", *arguments]
    # With this variable `why` can answer from a server's history, and the package asks only about the present.
    env = {name: value for name, value in os.environ.items() if name != "RAYFIT_SERVER"}
    try:
        # In a session of its own, or on Windows a group, Ctrl-C cannot cut a removal in half.
        group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            words, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True, creationflags=group
        )
    except OSError as error:
        raise Error(f"cannot run {words[0]}: {error}") from error
    try:
        output, complaint = process.communicate(stdin.encode())
    except BaseException:
        # Windows has no way to ask a process to end.
        if sys.platform != "win32" or "--yes" not in arguments:
            process.terminate()
        process.communicate()
        raise
    if process.returncode in (0, 1) and output and "error" not in (report := json.loads(output)):
        return report, process.returncode == 0
    message = complaint.decode(errors="replace").strip().removeprefix("error: ").split("\n\nFor more")[0]
    raise _FAILURES.get(process.returncode, Error)(message or f"rayfit ended with status {process.returncode}")
