"""`rayfit mcp`, through the protocol's own client, which checks each answer against the tool's schema."""

import asyncio
import json

import ray
from agent import answer, refusal, talk
from pages import serving
from rig import ROOT, free_port, rayfit, wait_for
from work import actor, placed


def test_the_tools_answer_as_the_commands_do_and_take_no_flags(tmp_path):
    manifest = (ROOT / "examples/story1.yaml").read_text()
    (copy := tmp_path / "service.yaml").write_text(manifest)

    async def conversation(session):
        tools = (await session.list_tools()).tools
        assert [tool.name for tool in tools] == ["why", "check", "jobs", "status", "usage", "explain"]
        assert all(tool.annotations.read_only_hint and tool.output_schema for tool in tools)

        story = ROOT / "examples/story3.txt"
        report, text = await answer(session, "why", files=[str(story)])
        assert (report, text) == (json.loads(rayfit("why", story, "--json").stdout), rayfit("why", story).stdout)
        assert (await answer(session, "why", text=story.read_text()))[1] == text
        assert "error[wrong-accelerator]" in (await answer(session, "check", text=manifest))[1]
        command = "python -m verl.trainer.main_ppo trainer.n_gpus_per_node=8"
        assert "nnodes=2" in (await answer(session, "check", files=["examples/two-nodes.yaml"], command=command))[1]
        assert "rayfit reclaim" in (await answer(session, "explain", code="idle-reservation"))[1]

        assert "./--fix" in await refusal(session, "check", files=[str(copy), "--fix", "--accelerator-type=T4"])
        assert copy.read_text() == manifest
        assert "unknown field `address`" in await refusal(session, "jobs", address="127.0.0.1:1")
        assert "--address out" in await refusal(session, "check", command="ray job submit --address 127.0.0.1:1 -- x")
        assert "only one of" in await refusal(session, "why", text="ray", at="now")
        assert "--help" in await refusal(session, "explain", code="--help")
        assert "--state DIR" in await refusal(session, "usage")

        demands = "".join(f" {{'thing{index}': 1.0}}: 1+ pending tasks/actors\n" for index in range(500))
        status = story.read_text().split("Demands:")[0] + f"Demands:\n{demands}"
        whole = json.loads(rayfit("why", "-", "--json", stdin=status).stdout)
        report, text = await answer(session, "why", text=status)
        assert len(json.dumps(report)) + len(text) < 28_000 and "left out" in text
        assert len(report["findings"]) + report["left_out"]["findings"] == len(whole["findings"])

    talk(conversation)


def test_an_agent_finds_a_leak_and_gets_the_command_for_it(cluster, tmp_path):
    leaked, waiting = placed([{"GPU": 1}] * 3), actor(num_gpus=1)
    cluster.until(lambda report: "remove-groups" in json.dumps(report.findings))
    job, commands = ray.get_runtime_context().get_job_id(), []

    async def conversation(session):
        why, jobs, status, check = await asyncio.gather(
            answer(session, "why", job=job),
            answer(session, "jobs"),
            answer(session, "status", usage=True),
            answer(session, "check", bundles="{GPU:3}"),
        )
        commands.append(why[0]["findings"][0]["fixes"][0]["command"])
        assert [row["id"] for row in jobs[0]["jobs"]] == [job] and leaked.id.hex()[:12] in status[1]
        assert check[0]["verdict"] == "can-never-fit"
        assert [row["name"] for row in (await answer(session, "usage", by="job"))[0]["rows"]] == [job]
        assert "idle-reservation" in (await answer(session, "why", at="now"))[1]

    async def without_cluster(session):
        assert "idle-reservation" in [wait["code"] for wait in (await answer(session, "why", job=job))[0]["waits"]]

    history = "--state", tmp_path / "state"
    with serving("server", "--address", cluster.address, *history) as server:
        wait_for(lambda: job in rayfit("usage", *history).stdout and rayfit("why", *history).returncode == 1)
        talk(conversation, "--address", cluster.address, *history)
        talk(without_cluster, RAY_ADDRESS=f"127.0.0.1:{free_port()}", RAYFIT_SERVER=server.url)
    assert "idle-reservation" in cluster.why().codes
    cluster.shell(commands[0])
    assert ray.get(waiting.ping.remote(), timeout=90) == "pong"
