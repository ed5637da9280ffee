"""Talks to `space mcp` through version 2 of the official client, and prints what it saw.

It is a program of its own because the tests' environment has version 1 of the same package.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(mode, script, command, *arguments):
    program = StdioServerParameters(command=command, args=list(arguments), env=dict(os.environ))
    async with Client(stdio_client(program), mode=mode) as client:
        tools = (await client.list_tools()).tools
        await client.call_tool("run_command", {"command": script})
        picture = await client.call_tool("read_file", {"path": "picture"})
        failure = await client.call_tool("run_command", {"command": "false"})
        seen = {
            "version": client.protocol_version,
            "tools": [tool.name for tool in tools],
            "picture": picture.content[1].data,
            "failed": failure.is_error,
        }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
