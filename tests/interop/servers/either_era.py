"""A server on the Python SDK, which takes its era from the first message."""

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("either-era")


@server.tool()
def version(context: Context) -> str:
    """Says which revision this hop speaks."""
    return context.request_context.protocol_version


server.run()
