"""A round of the queue beside `why`, and a job's start through it beside Ray's own. Run by scripts/bench."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import Request, urlopen

import crowds
from measure import measure, median
from ray.cluster_utils import Cluster
from ray.job_submission import JobSubmissionClient

RAYFIT = os.environ["RAYFIT"]
ROUND = str(Path(RAYFIT).parent / "examples/queue_round")
NODES, WAITING, BURST, RUNS, STARTS = 1_000, 10_000, 1_000, 41, 30
DASHBOARD, QUEUE = "http://127.0.0.1:8265", "http://127.0.0.1:8270"


def shared_cluster(folder: Path) -> str:
    """Saves full nodes on which each four are one job's, and a tenth of the GPUs have just come free."""
    path = folder / "cluster.json"
    path.write_text(crowds.crowded(NODES, 0))
    subprocess.run([ROUND, path, "0", "1", path], check=True, capture_output=True)
    file = json.loads(path.read_text())
    snapshot, job_of = file["snapshot"], {crowds.node_id(index): f"{index // 4:08x}" for index in range(NODES)}
    for work in snapshot["work"]:
        work["job"] = job_of[work["node"]]
    for group in snapshot["groups"]:
        group["job"] = job_of[group["bundles"][0]["node"]]
    snapshot["groups"] = [group for group in snapshot["groups"] if not group.get("idle_since")]
    for node in snapshot["nodes"][::10]:
        for usage in node["inventory"]["stocks"].values():
            usage.update(free=usage["free"] + usage.get("reserved", 0), reserved=0, idle=0)
    running = {"kind": "submission", "status": "RUNNING", "entrypoint": "python train.py"}
    snapshot["jobs"] = [{"id": job, "drivers": [{"id": job}], **running} for job in sorted(set(job_of.values()))]
    snapshot["demands"] = []
    path.write_text(json.dumps(file))
    return str(path)


def rounds(folder: Path) -> bool:
    cluster, queued, is_met = shared_cluster(folder), str(folder / "queued.json"), True
    print("| Different needs | A round | `why` | Ratio |\n|---|---|---|---|")
    for needs in (50, WAITING):
        command = [ROUND, cluster, str(WAITING), str(needs)]
        subprocess.run([*command, queued], check=True, stdout=sys.stderr)
        ours = median([measure(command, "wait") for _ in range(RUNS)]).cpu_seconds
        why = median([measure([RAYFIT, "why", queued], "not-admitted") for _ in range(RUNS)]).cpu_seconds
        print(f"| {needs:,} | {ours:.3f} s | {why:.3f} s | {ours / why:.2f} |", flush=True)
        is_met &= ours < why
    return is_met


def start_time(client: JobSubmissionClient, note: Path) -> float:
    """Returns the seconds from the call until the entrypoint runs."""
    before = time.time()
    job = client.submit_job(entrypoint=f"date +%s.%N > {note}", metadata={"rayfit/bundles": "{GPU:1}"})
    while not client.get_job_status(job).is_terminal():
        time.sleep(0.5)
    time.sleep(1.5)
    return float(note.read_text()) - before


def starts(folder: Path) -> bool:
    clients = JobSubmissionClient(DASHBOARD), JobSubmissionClient(QUEUE)
    times = [[start_time(client, folder / "started") for client in clients] for _ in range(STARTS + 1)]
    direct, queued = map(statistics.median, zip(*times[1:], strict=True))
    print(f"From submission to start: {direct:.3f} s on Ray, {queued:.3f} s through the queue, {queued / direct:.3f}x.")
    return bool(queued <= 1.1 * direct)


def burst() -> bool:
    headers = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}

    def submit(number: int) -> str:
        # An id of the client's own is the slower case, since the queue asks Ray whether it is taken.
        job = {"submission_id": f"burst-{number}", "entrypoint": "sleep 600", "metadata": {"rayfit/bundles": "{GPU:1}"}}
        with urlopen(Request(f"{QUEUE}/api/jobs/", json.dumps(job).encode(), headers), timeout=60) as reply:
            return str(json.load(reply)["submission_id"])

    before = time.monotonic()
    with ThreadPoolExecutor(50) as pool:
        sent = set(pool.map(submit, range(BURST)))
    took = time.monotonic() - before
    kept = sent & {job.submission_id for job in JobSubmissionClient(QUEUE).list_jobs()}
    print(f"Of {BURST:,} submissions from 50 clients, {len(kept):,} were kept, in {took:.1f} s.")
    return len(kept) == BURST


def main() -> int:
    os.environ.setdefault("RAY_AUTH_TOKEN", os.urandom(16).hex())
    with tempfile.TemporaryDirectory() as name:
        is_met = rounds(Path(name))
        cluster = Cluster()
        cluster.add_node(num_cpus=2, num_gpus=1, object_store_memory=80 << 20, dashboard_port=8265)
        server = subprocess.Popen(
            [RAYFIT, "server", "--queue", "--address", cluster.address, "--state", f"{name}/state"],
            stderr=subprocess.DEVNULL,
        )
        try:
            while subprocess.run([RAYFIT, "queue"], capture_output=True).returncode != 0:
                time.sleep(0.5)
            is_met &= starts(Path(name)) & burst()
        finally:
            server.kill()
            cluster.shutdown()
    print(f"The targets are {'met' if is_met else 'MISSED'}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
