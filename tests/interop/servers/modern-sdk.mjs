// A server on the TypeScript SDK 2.x, made to refuse the legacy era.

import {
  acceptedContent,
  inputRequired,
  McpServer,
  PROTOCOL_VERSION_META_KEY,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const say = (text) => ({ content: [{ type: "text", text }] });

function greet({ mcpReq }) {
  const answer = acceptedContent(mcpReq.inputResponses, "who");
  if (answer) return say(`Hello, ${answer.name}`);
  const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
  const who = inputRequired.elicit({ message: "Your name?", requestedSchema });
  return inputRequired({ inputRequests: { who } });
}

function era({ mcpReq }) {
  return say(mcpReq.envelope?.[PROTOCOL_VERSION_META_KEY] === "2026-07-28" ? "modern" : "legacy");
}

function hurry({ mcpReq }) {
  const params = { progressToken: mcpReq._meta.progressToken, progress: 1, total: 1 };
  mcpReq.notify({ method: "notifications/progress", params });
  return say("done");
}

serveStdio(
  () => {
    const server = new McpServer({ name: "modern-sdk", version: "1.0.0" });
    server.registerTool("greet", { description: "Asks for a name" }, greet);
    server.registerTool("era", { description: "Says which era this hop speaks" }, era);
    server.registerTool("hurry", { description: "Sends progress just before its result" }, hurry);
    return server;
  },
  { legacy: "reject" },
);
