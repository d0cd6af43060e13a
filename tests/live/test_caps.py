"""More waiting work than Ray reports, in replies larger than gRPC allows by default."""

from ray.util.placement_group import placement_group
from rig import PATIENCE, Cluster, Report
from work import nap, running

GROUPS, SHAPES, TASKS = 1100, 150, 11_000


def test_every_demand_is_found_past_rays_caps():
    with Cluster({"CPU": 1}, dashboard=True) as cluster, cluster.driver():
        _holder = running(num_cpus=1)
        # Each row of the task table repeats this: about 8 MiB in all.
        padded = nap.options(runtime_env={"env_vars": {"PADDING": "x" * 600}}, name="y" * 400)
        _tasks = [padded.remote() for _ in range(TASKS)]
        _shapes = [nap.options(resources={"ssd": index + 1}).remote() for index in range(SHAPES)]
        _groups = [placement_group([{"CPU": 2}]) for _ in range(GROUPS)]

        def counts(report):
            return {code: sum(f["count"] for f in report.findings if f["code"] == code) for code in report.codes}

        expected = {"busy": TASKS, "unknown-resource": SHAPES, "exceeds-node": GROUPS}
        report = cluster.until(lambda report: counts(report) == expected and len(report.gaps) == 2)
        assert report.gaps["shape-cap"]["cap"] == 100
        assert report.gaps["group-cap"]["reported"] in (1000, 1001)
        assert report.gaps["group-cap"]["pending"] == GROUPS
        assert len(cluster.text().splitlines()) < 300

        # On a busy machine the dashboard can need more than the default 30 s for so many rows.
        through_dashboard = Report("--address", cluster.dashboard, f"--timeout={PATIENCE}")
        assert "row-cap" in through_dashboard.gaps, through_dashboard.gaps
        assert through_dashboard.gaps["row-cap"]["table"] == "tasks"
        assert counts(through_dashboard)["exceeds-node"] == GROUPS
