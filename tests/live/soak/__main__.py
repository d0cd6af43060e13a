import collections
import contextlib
import json
import logging
import random
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import requests
from rig import rayfit

from .world import World

RAYS, OURS = ["node", "gcs_server", "dashboard.py"], ["server", "autoscaler"]
ENDINGS = ("SUCCEEDED", "FAILED", "STOPPED")
MOST_AT_ONCE, DRAIN_SECONDS = 5, 600
# Ray takes this long to give up on a killed node, and may place work there meanwhile.
DEATH_SECONDS = 20
# The history sees each start and each end up to this many seconds late.
LAG = 5
MOST_GROWTH, MOST_MORE_FILES = 1.25, 5


class Soak:
    def __init__(self, world, folder, seconds, seed):
        self.world, self.queue, self.folder, self.seconds, self.seed = world, world.queue, folder, seconds, seed
        self.started, self.jobs, self.kills, self.samples = time.time(), {}, [], collections.defaultdict(list)

    def progress(self):
        return (time.time() - self.started) / self.seconds

    def spares_rayfit(self):
        """Memory and open files can be compared only within one process, so rayfit lives through the middle half."""
        return 0.25 <= self.progress() < 0.75

    def kill_at_random(self):
        chance = random.Random(-self.seed)
        while time.sleep(chance.uniform(15, 50)) or self.progress() < 1:
            victim = chance.choice(RAYS if self.spares_rayfit() else RAYS + OURS * 2)
            self.kills.append((victim, time.time()))
            print(f"{self.progress():.0%}: killing {victim}, after {len(self.jobs)} jobs", flush=True)
            self.world.kill(victim, chance.uniform(0, 10))

    def submit(self, chance):
        job, kind = f"job-{len(self.jobs)}", chance.choice(["group", "group", "idle", "actors", "tasks"])
        gpus, seconds = chance.choice([1, 1, 2, 2, 3, 4]), chance.randint(5, 40)
        (work := self.folder / job).mkdir()
        shutil.copy(Path(__file__).with_name("job.py"), work)
        (work / "own").write_text(job)
        command = f"python job.py {kind} {gpus} {seconds} {self.folder / job}.held"
        terms = {"team": chance.choice("abc"), "priority": chance.choice([0, 0, 1])}
        terms |= {"time_limit": "30m"} if chance.random() < 0.5 else {}
        options = {"runtime_env": {"working_dir": str(work)}}
        # A client whose answer was lost with the server submits the same id again.
        while True:
            try:
                self.queue.submit(job, f"{gpus}x{{GPU:1}}", command, options=options, **terms)
                break
            except (requests.RequestException, ConnectionError):
                time.sleep(1)
            except RuntimeError as refusal:
                if "already exists" in str(refusal):
                    break
                assert "status code 503" in str(refusal), refusal
                time.sleep(1)
        self.jobs[job] = {"gpus": gpus, "info": None}

    def unended(self):
        for job, record in self.jobs.items():
            with contextlib.suppress(requests.RequestException):
                if not record["info"] and (info := self.queue.client.get_job_info(job)).status in ENDINGS:
                    record["info"] = info
        return [job for job, record in self.jobs.items() if not record["info"]]

    def submit_at_random(self):
        chance = random.Random(self.seed)
        while self.progress() < 1:
            if len(self.unended()) < MOST_AT_ONCE:
                self.submit(chance)
            if 0.3 < self.progress() < 0.75:
                for name, process in self.world.processes().items():
                    process = psutil.Process(process.pid)
                    self.samples[name].append((process.memory_info().rss / 2**20, process.num_fds()))
            # A lull lets nodes go idle, so that the autoscaler drains them beside running work.
            time.sleep(60 if chance.random() < 0.05 else chance.uniform(1, 12))
        while self.unended() and time.time() < self.started + self.seconds + DRAIN_SECONDS:
            time.sleep(2)

    def faults_of_jobs(self):
        for job, record in self.jobs.items():
            info, runs = record["info"], self.queue.runs(job)
            if not info or runs > 1 or (runs == 0 and info.status == "SUCCEEDED"):
                yield f"{job} ran {runs} times, and is {self.queue.status(job)}: {self.queue.message(job)}"
            elif info.status != "SUCCEEDED":
                noted = self.folder / f"{job}.runs"
                began = noted.stat().st_mtime if runs else info.end_time / 1000
                during = {victim for victim, at in self.kills if began - DEATH_SECONDS <= at <= info.end_time / 1000}
                print(f"{job} {info.status} after {runs} runs, beside kills of {during}: {info.message[-300:]!r}")
                if not runs or "node" not in during:
                    yield f"{job} was lost or harmed, and not by a killed node"

    def faults_of_history(self):
        def usage(by):
            return json.loads(rayfit("usage", "--json", "--by", by, "--state", self.queue.state).stdout)

        def held(row):
            return (row["gpu_hours"]["used"] + row["gpu_hours"]["idle"]) * 3600

        by_job, by_team = usage("job"), usage("team")
        whole, sums = held(by_job["cluster"]), [sum(map(held, each["rows"])) for each in (by_job, by_team)]
        print(f"GPU-seconds: {whole:.0f} in the cluster, {sums[0]:.0f} by job, {sums[1]:.0f} by team")
        if abs(sums[0] - sums[1]) > 0.005 * whole or not 0.9 * whole <= sums[0] <= 1.02 * whole:
            yield "the jobs and the teams do not add up to the cluster"
        recorded, compared = collections.Counter(), 0
        for row in by_job["rows"]:
            recorded[row["name"]] += held(row)
        for job, record in self.jobs.items():
            if (noted := self.folder / f"{job}.held").exists():
                since, until = map(float, noted.read_text().split())
                life = record["info"].end_time / 1000 - (self.folder / f"{job}.runs").stat().st_mtime
                during = {victim for victim, at in self.kills if since - 40 < at < until + LAG}
                is_calm = during <= {"dashboard.py", "autoscaler"}
                compared += is_calm
                if not (until - since - LAG) * is_calm <= recorded[job] / record["gpus"] <= life + 2 * LAG:
                    yield f"{job} held {record['gpus']} GPU for {until - since:.0f} s, and has {recorded[job]:.0f}"
        print(f"{compared} jobs that met no outage were compared with their own notes")

    def faults_of_processes(self):
        for name, samples in self.samples.items():
            fifth = max(len(samples) // 5, 1)
            first, last = ([*map(statistics.median, zip(*part))] for part in (samples[:fifth], samples[-fifth:]))
            print(f"{name}: {first[0]:.1f} to {last[0]:.1f} MiB, {first[1]:.0f} to {last[1]:.0f} open files")
            if last[0] > first[0] * MOST_GROWTH or last[1] > first[1] + MOST_MORE_FILES:
                yield f"the {name} grows"


def main(minutes=60, seed=1):
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as name, World() as world, ThreadPoolExecutor() as threads:
        world.start(Path(name))
        soak = Soak(world, Path(name), minutes * 60, seed)
        killer = threads.submit(soak.kill_at_random)
        soak.submit_at_random()
        killer.result()
        faults = [*soak.faults_of_jobs(), *soak.faults_of_history(), *soak.faults_of_processes()]
        scaling = "".join(log.out for log in world.logs)
        endings = collections.Counter(job["info"] and job["info"].status.value for job in soak.jobs.values())
        print(f"jobs: {dict(endings)}", f"kills: {dict(collections.Counter(kill[0] for kill in soak.kills))}", sep="\n")
        print(f"autoscaler: {scaling.count('Launching')} launches, {scaling.count('Drained')} drains")
        if faults:
            print(f"The history and the queue are kept in {shutil.copytree(world.queue.state, f'{name}-state')}")
        print(*faults or ["no fault"], *([world.queue.describe(), scaling[-3000:]] if faults else []), sep="\n")
    return bool(faults)


sys.exit(main(*map(int, sys.argv[1:])))
