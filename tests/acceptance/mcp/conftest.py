import asyncio

import pytest
from mcp import Client, StdioServerParameters


@pytest.fixture
def talk(daemon):
    """Runs a coroutine that is given a function to call tools with, through the official client."""

    def run(conversation, *flags, cwd=daemon.home):
        async def main():
            server = StdioServerParameters(command="sessions", args=["mcp", *flags], env=daemon.env, cwd=cwd)
            async with Client(server) as client:

                async def use(tool, fails=False, **arguments):
                    done = await client.call_tool(tool, arguments)
                    (text,) = (block.text for block in done.content)
                    assert (bool(done.is_error), len(text) < 17_000) == (fails, True), text
                    assert done.structured_content is None
                    return text

                use.tools = (await client.list_tools()).tools
                await conversation(use)

        asyncio.run(main())

    return run
