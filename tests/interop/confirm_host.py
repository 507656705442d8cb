"""A host on the Python SDK: `confirm_host.py GATEWAY MODE TOOL ARGUMENTS ACTION` makes one call."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitRequestFormParams, ElicitResult


async def main(gateway: str, mode: str, tool: str, arguments: str, action: str) -> None:
    asked = []

    async def answer(_context: object, params: ElicitRequestFormParams) -> ElicitResult:
        asked.append(params.message)
        content = {"name": "世界"} if params.requested_schema["properties"] else None
        return ElicitResult(action=action, content=content)

    server = StdioServerParameters(command=gateway, args=["serve"], env=dict(os.environ))
    async with Client(server, mode=mode, elicitation_callback=answer) as client:
        await client.list_tools()
        result = await client.call_tool(tool, json.loads(arguments))
        result = result.model_dump(by_alias=True, mode="json")
        print(json.dumps({"version": client.protocol_version, "asked": asked, "result": result}))


asyncio.run(main(*sys.argv[1:]))
