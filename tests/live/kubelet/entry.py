"""The first process of a container. It mounts the volumes in its own namespaces, and becomes the command."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

STAGE = Path("/run/stage")


def mount(*arguments):
    subprocess.run(["mount", "--no-mtab", *map(str, arguments)], check=True)


def make_mount_point(target, is_folder, overlaid):
    """A folder of the machine's is overlaid first, so that nothing is written to it."""
    if target.exists():
        return
    parent = next(parent for parent in target.parents if parent.exists())
    if not any(parent.is_relative_to(folder) for folder in overlaid):
        upper, work = (STAGE / f"{part}-{len(overlaid)}" for part in ("upper", "work"))
        upper.mkdir()
        upper.chmod(parent.stat().st_mode)
        work.mkdir()
        mount("-t", "overlay", "overlay", "-o", f"lowerdir={parent},upperdir={upper},workdir={work}", parent)
        overlaid.append(parent)
    (target if is_folder else target.parent).mkdir(parents=True, exist_ok=True)
    if not is_folder:
        target.touch()


def main(spec):
    socket.sethostname(spec["hostname"])
    mount("-t", "tmpfs", "tmpfs", "/run")
    STAGE.mkdir()
    # One mount can hide the source of the next, so all are staged first.
    staged, overlaid = {}, [Path("/run")]
    for index, (target, source) in enumerate(spec["mounts"].items()):
        stage = staged[Path(target).resolve()] = STAGE / str(index)
        make_mount_point(stage, source is None or Path(source).is_dir(), overlaid)
        mount(*(["--bind", source] if source else ["-t", "tmpfs", "tmpfs"]), stage)
    for target, stage in staged.items():
        make_mount_point(target, stage.is_dir(), overlaid)
    for target, stage in sorted(staged.items()):
        make_mount_point(target, stage.is_dir(), [target.parent])
        mount("--bind", stage, target)
    os.chdir("/run/home")
    # A user namespace has no user but the one who runs the tests.
    if spec["user"]:
        with contextlib.suppress(OSError):
            os.setgroups([])
            os.setgid(spec["user"])
            os.setuid(spec["user"])
    os.execvpe(spec["command"][0], spec["command"], spec["env"])


if __name__ == "__main__":
    main(json.load(sys.stdin))
