// A server on the old HTTP+SSE transport that wants its key in the URL, as hosted ones do.

import { once } from "node:events";
import { createServer } from "node:http";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";

/** Serves one tool, `route`, until the test `t` ends. Returns the URL, with its key. */
export async function serveKeyedSse(t, key) {
  const sessions = new Map();
  const http = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    const session = sessions.get(searchParams.get("sessionId"));
    if (session) return session.handlePostMessage(request, response);
    if (request.method !== "GET" || pathname !== "/sse") return response.writeHead(404).end();
    if (searchParams.get("key") !== key) return response.writeHead(403).end();
    const server = new McpServer({ name: "maps", version: "1.0.0" });
    server.registerTool("route", { description: "Finds a route" }, () => ({
      content: [{ type: "text", text: "turn left" }],
    }));
    const transport = new SSEServerTransport("/messages", response);
    sessions.set(transport.sessionId, transport);
    await server.connect(transport);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  t.after(() => http.close().closeAllConnections());
  return `http://127.0.0.1:${http.address().port}/sse?key=${key}`;
}
