//! geek-memo: an ordinary MCP server that knows nothing of the gateway.
