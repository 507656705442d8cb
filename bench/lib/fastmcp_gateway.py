"""FastMCP as a stdio gateway for the servers in a config file."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from fastmcp import Client, FastMCP
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def serve(config: Path) -> None:
    gateway = FastMCP("gateway")
    async with AsyncExitStack() as clients:
        for name, entry in json.loads(config.read_text())["mcpServers"].items():
            # Only a client that is already connected is kept from one request to the next.
            client = Client(StdioTransport(entry["command"], entry["args"]))
            await clients.enter_async_context(client)
            gateway.mount(create_proxy(client), namespace=name)
        await gateway.run_stdio_async(show_banner=False)


asyncio.run(serve(Path(sys.argv[1])))
