"""The same bursts of work under Ray's autoscaler v2 and under `rayfit up`. Run by scripts/bench."""

from __future__ import annotations

import json
import os
import random
import secrets
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import psutil
import ray
from burst_provider import ray_start

RAYFIT = os.environ["RAYFIT"]
FOLDER = Path(os.environ["RAY_TMPDIR"])
STARTS = FOLDER / "starts"
HEAD_ID = "f" * 51 + "00000"
# Resources, and the price of an hour.
TYPES = {
    "cpu-2": ({"CPU": 2}, 0.10),
    "cpu-8": ({"CPU": 8}, 0.34),
    "t4": ({"CPU": 4, "GPU": 1}, 0.53),
    "a10g": ({"CPU": 8, "GPU": 1}, 1.21),
    "t4x4": ({"CPU": 48, "GPU": 4}, 3.91),
}
# How many tasks, and the CPUs and GPUs of each.
BURSTS = [(1, 1, 1), (2, 1, 0), (2, 4, 0), (2, 1, 1), (1, 6, 1), (3, 2, 0), (2, 1, 0.5), (1, 1, 0)] * 2
TASK_SECONDS, IDLE_SECONDS = 8, 3


@dataclass
class Result:
    seconds_to_launch: float
    priced_seconds: float
    mebibytes: float


def config(port: int) -> Path:
    types = {name: {"resources": has, "node_config": {}, "max_workers": 4} for name, (has, _) in TYPES.items()}
    head = {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}
    provider = {"type": "external", "module": "burst_provider.Provider", "gcs_address": f"127.0.0.1:{port}"}
    flags = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check")
    steps = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    document = {
        "cluster_name": "bursts",
        "max_workers": 8,
        "upscaling_speed": 1000,
        "idle_timeout_minutes": IDLE_SECONDS / 60,
        "head_node_type": "ray.head.default",
        "available_node_types": {"ray.head.default": head, **types},
        "provider": {**provider, "head_node_id": HEAD_ID, **dict.fromkeys(flags, True)},
        "cluster_synced_files": [],
        **{key: {} for key in ("auth", "docker", "file_mounts")},
        **{f"{step}_commands": [] for step in steps},
    }
    path = FOLDER / f"{port}.yaml"
    path.write_text(json.dumps(document))
    return path


def wait_for(probe: Callable[[], Any]) -> None:
    deadline = time.monotonic() + 180
    while not probe():
        if time.monotonic() > deadline:
            sys.exit("the cluster did not get there in time")
        time.sleep(0.2)


def workers() -> list[tuple[float, str, int]]:
    """When each was started, its type and its process."""
    rows = map(str.split, STARTS.read_text().splitlines())
    return [(float(at), kind, int(pid)) for at, kind, pid in rows if kind in TYPES]


def is_running(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return False


def burst(count: int, cpus: int, gpus: float) -> tuple[float, float]:
    """The time to the first launch, and the priced time until the last worker has been ended."""
    STARTS.write_text("")
    submitted, ends = time.time(), dict[int, float]()
    task = ray.remote(num_cpus=cpus, num_gpus=gpus)(lambda: time.sleep(TASK_SECONDS))
    tasks = [task.remote() for _ in range(count)]

    def is_over() -> bool:
        ends.update({pid: time.time() for _, _, pid in workers() if pid not in ends and not is_running(pid)})
        return len(ends) == len(workers()) and not ray.wait(tasks, num_returns=count, timeout=0)[1]

    wait_for(is_over)
    ray.get(tasks)
    priced = sum(TYPES[kind][1] * (ends[pid] - at) for at, kind, pid in workers())
    print(count, "x", (cpus, gpus), [kind for _, kind, _ in workers()], file=sys.stderr)
    return min(at for at, _, _ in workers()) - submitted, priced


def run(command: list[str], env: dict[str, str], port: int, is_autoscaler: Callable[[str], bool]) -> Result:
    log = FOLDER / f"{port}.log"
    with log.open("w") as output:
        root = psutil.Popen(command, env=os.environ | env, stdout=output, stderr=output)
    try:
        wait_for(lambda: "Ray is ready" in log.read_text() or "Ray runtime started" in log.read_text())
        ray.init(address=f"127.0.0.1:{port}", log_to_driver=False)
        phases, results = random.Random(1), []
        for each in BURSTS:
            # So that no burst is in step with a loop.
            time.sleep(phases.uniform(0, 5))
            results.append(burst(*each))
        (autoscaler,) = (each for each in [root, *root.children()] if is_autoscaler(" ".join(each.cmdline())))
        peak = Path(f"/proc/{autoscaler.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        return Result(mean(wait for wait, _ in results), sum(priced for _, priced in results), int(peak) / 1024)
    finally:
        ray.shutdown()
        root.terminate()
        root.wait()


def main() -> int:
    # Both start workers through this, which notes the time.
    wrapper = FOLDER / "bin/ray"
    wrapper.parent.mkdir()
    real = Path(sys.executable).with_name("ray")
    wrapper.write_text(f'#!/bin/sh\necho "$(date +%s.%N) $RAY_NODE_TYPE_NAME $$" >>{STARTS}\nexec {real} "$@"\n')
    wrapper.chmod(0o755)
    os.environ.update(PATH=f"{wrapper.parent}:{os.environ['PATH']}", PYTHONPATH=str(Path(__file__).parent))
    os.environ.update(RAY_enable_worker_prestart="0", RAY_prestart_worker_first_driver="0", PYTHONUNBUFFERED="1")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(16))

    head = ray_start({}, "--head", "--port=6380", "--include-dashboard=false", f"--autoscaling-config={config(6380)}")
    env = {"RAY_enable_autoscaler_v2": "1", "RAY_CLOUD_INSTANCE_ID": HEAD_ID, "RAY_NODE_TYPE_NAME": "ray.head.default"}
    theirs = run(head, env | {"RAY_FAKE_CLUSTER": "1"}, 6380, lambda command: "v2/monitor.py" in command)
    prices = [f"--price={name}={price}" for name, (_, price) in TYPES.items()]
    up = [RAYFIT, "up", str(config(6381)), "--port=6381", "--no-dashboard", *prices]
    ours = run(up, {}, 6381, lambda command: command.startswith(RAYFIT))

    print("| Autoscaler | Submission to launch | Priced node-seconds | Memory |\n|---|---|---|---|")
    for name, it in [("Ray's v2", theirs), ("rayfit", ours)]:
        print(f"| {name} | {it.seconds_to_launch:.2f} s | {it.priced_seconds:.0f} | {it.mebibytes:.1f} MiB |")
    is_met = (
        ours.seconds_to_launch <= theirs.seconds_to_launch / 3
        and ours.mebibytes <= theirs.mebibytes / 5
        and ours.priced_seconds <= theirs.priced_seconds
    )
    print(f"Targets (a third of the time, a fifth of the memory, no higher cost) are {'met' if is_met else 'MISSED'}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
