// A server on the TypeScript SDK 1.x, which speaks only the legacy era.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const server = new McpServer({ name: "legacy-sdk", version: "1.0.0" });
const say = (text) => ({ content: [{ type: "text", text }] });

server.registerTool("greet", { description: "Asks for a name" }, async () => {
  const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
  const { content } = await server.server.elicitInput({ message: "Your name?", requestedSchema });
  return say(`Hello, ${content.name}`);
});

// Only a handshake tells this SDK who its client is.
server.registerTool("era", { description: "Says which era this hop speaks" }, () =>
  say(server.server.getClientVersion() ? "legacy" : "no handshake"),
);

server.registerTool("hurry", { description: "Sends progress just before its result" }, (extra) => {
  const params = { progressToken: extra._meta.progressToken, progress: 1, total: 1 };
  extra.sendNotification({ method: "notifications/progress", params });
  return say("done");
});

await server.connect(new StdioServerTransport());
