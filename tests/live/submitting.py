"""Jobs on a test cluster, through Ray's Jobs API."""

import json
import secrets
import shlex
from pathlib import Path

from ray.job_submission import JobSubmissionClient
from rig import Report, rayfit, wait_for

HANGS = Path(__file__).with_name("hangs.py")


def entrypoint(scenario, *settings):
    return shlex.join(["python", str(HANGS), scenario, *settings])


def entrypoint_options(flags):
    """Turns `--entrypoint-num-gpus 0` into the client's arguments."""
    words = [word for flag in flags for word in shlex.split(flag)]
    return {flag[2:].replace("-", "_"): json.loads(value) for flag, value in zip(words[::2], words[1::2], strict=True)}


class Jobs:
    def __init__(self, cluster):
        self.cluster = cluster
        self.client = JobSubmissionClient(cluster.dashboard)

    def submit_command(self, name, command, **options):
        return self.client.submit_job(entrypoint=command, submission_id=f"{name}-{secrets.token_hex(2)}", **options)

    def submit(self, scenario, *settings, **options):
        return self.submit_command(scenario, entrypoint(scenario, *settings), **options)

    def status(self, job):
        return self.client.get_job_status(job).value

    def until_status(self, job, status):
        wait_for(lambda: self.status(job) == status, lambda: self.text(job) + self.client.get_job_logs(job)[-3000:])

    def finishes(self, job):
        self.until_status(job, "SUCCEEDED")

    def stop(self, job):
        self.client.stop_job(job)
        self.until_status(job, "STOPPED")

    def text(self, job, address=None):
        result = rayfit("why", "--job", job, "--address", address or self.cluster.address)
        return result.stdout + result.stderr

    def why(self, job, address=None):
        return Report("--job", job, "--address", address or self.cluster.address)

    def until(self, job, code, address=None):
        """The job's first report that has this code and no other. Its text goes to the captured output."""
        found = lambda: (report := self.why(job, address)).codes == {code} and report  # noqa: E731
        report = wait_for(found, lambda: self.text(job, address) + self.client.get_job_logs(job)[-3000:])
        print(self.text(job, address))
        assert "_ray_internal" not in json.dumps(report.json) and "Dashboard" not in json.dumps(report.json)
        return report

    def listed(self, *arguments):
        result = rayfit("jobs", "--json", "--address", self.cluster.address, *arguments)
        return {job["id"]: job for job in json.loads(result.stdout)["jobs"]}

    def clean_up(self):
        for job in self.client.list_jobs():
            if job.submission_id and job.status == "RUNNING":
                self.stop(job.submission_id)
        self.cluster.clear()
