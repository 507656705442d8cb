"""A server on the Python SDK over every HTTP transport. It prints its loopback port."""

import socket
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

server = MCPServer("over-http", log_level="WARNING")


@server.tool()
def where(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})], context: Context
) -> str:
    """Says which revision this hop speaks, and by which path and header the call came."""
    hop = context.request_context
    header = hop.request.headers.get("mcp-param-region")
    return f"{region} {hop.protocol_version} {hop.request.url.path} {header}"


app = server.streamable_http_app()
app.routes.extend(server.sse_app().routes)
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])
