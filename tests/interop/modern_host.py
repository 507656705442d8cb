"""A host on the Python SDK: `modern_host.py GATEWAY TOOL...` calls each tool and prints JSON."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult


async def answer(_context: object, _params: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "Python"})


async def main(gateway: str, *tools: str) -> None:
    server = StdioServerParameters(command=gateway, args=["serve"], env=dict(os.environ))
    async with Client(server, elicitation_callback=answer) as client:
        await client.list_tools()
        texts = [(await client.call_tool(tool, {})).content[0].text for tool in tools]
        print(json.dumps({"version": client.protocol_version, "texts": texts}))


asyncio.run(main(*sys.argv[1:]))
