"""A client of `rayfit mcp`, from the protocol's own package."""

import asyncio
import os

from rig import ROOT


def talk(conversation, *flags, enter=(), **variables):
    """`enter` is the command that leads to the machine on which the server runs."""
    from mcp import ClientSession, StdioServerParameters, stdio_client

    async def run():
        env = {**os.environ, **variables}
        command, *args = map(str, (*enter, "rayfit", "mcp", *flags))
        server = StdioServerParameters(command=command, args=args, env=env, cwd=ROOT)
        with open(os.devnull, "w") as log:
            async with stdio_client(server, log) as streams, ClientSession(*streams) as session:
                await session.initialize()
                await conversation(session)

    asyncio.run(run())


async def answer(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content, result.content[0].text


async def refusal(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert result.is_error, result
    return result.content[0].text
