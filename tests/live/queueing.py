"""A queue in front of a test cluster, with jobs that note each run and end when they are told to."""

import json
import os

from commands import Running
from ray.job_submission import JobSubmissionClient
from rig import free_port, rayfit, wait_for


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Queue:
    def __init__(self, address, folder, *flags, teams=None, env=None):
        self.folder, self.env, self.token = folder, env, os.environ["RAY_AUTH_TOKEN"]
        listen = f"127.0.0.1:{free_port()}"
        self.url, self.state = f"http://{listen}", folder / "state"
        self.command = ["rayfit", "server", "--queue", "--address", address, "--state", self.state, "--listen", listen]
        self.command += [*flags, *(["--teams", self.set_teams(teams)] if teams else [])]
        self.server = None

    def __enter__(self):
        self.start()
        self.client = self.client_of(self.token)
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.server = Running(*self.command, env=self.env)
        self.server.until("Serving")

    def kill(self):
        self.server.__exit__()

    def restart(self):
        self.kill()
        self.start()

    def set_teams(self, teams):
        (self.folder / "teams.yaml").write_text(json.dumps({"teams": teams}))
        return self.folder / "teams.yaml"

    def client_of(self, token):
        return JobSubmissionClient(self.url, headers=bearer(token))

    def submit(self, job, bundles=None, command=None, client=None, options=None, **terms):
        """Without a command, the job runs no driver: what it declared stays claimed all the same."""
        terms |= {"bundles": bundles} if bundles else {}
        metadata = {f"rayfit/{key.replace('_', '-')}": str(value) for key, value in terms.items()}
        path = self.folder / job
        command = command or f"until [ -e {path}.end ]; do sleep 0.1; done"
        entrypoint = f"echo run >> {path}.runs; {command}"
        client = client or self.client
        return client.submit_job(entrypoint=entrypoint, submission_id=job, metadata=metadata, **(options or {}))

    def runs(self, job):
        path = self.folder / f"{job}.runs"
        return len(path.read_text().split()) if path.exists() else 0

    def end(self, *jobs):
        for job in jobs:
            (self.folder / f"{job}.end").touch()

    def ask(self, *arguments, token=None):
        return rayfit("queue", *arguments, "--server", self.url, env={"RAY_AUTH_TOKEN": token or self.token})

    def listed(self):
        return {job["id"]: job for job in json.loads(self.ask("--json").stdout)["jobs"]}

    def describe(self):
        return self.ask().stdout + self.server.err

    def status(self, job):
        return self.client.get_job_status(job).value

    def message(self, job):
        return self.client.get_job_info(job).message

    def until_status(self, job, status):
        wait_for(lambda: self.status(job) == status, lambda: f"{self.message(job)}\n{self.describe()}")

    def until_runs(self, job, count=1):
        wait_for(lambda: self.runs(job) >= count, self.describe)

    def until_waits(self, job, reason):
        """Returns the job's place, reason and estimate."""

        def standing():
            standing = self.listed()[job]["queue"]
            assert standing, f"{job} has been admitted\n{self.describe()}"
            return standing["reason"] == reason and standing

        return wait_for(standing, self.describe)

    def finish(self, *jobs):
        """Lets the jobs end, and returns how often each has run."""
        self.end(*jobs)
        for job in jobs:
            self.until_status(job, "SUCCEEDED")
        return [self.runs(job) for job in jobs]
