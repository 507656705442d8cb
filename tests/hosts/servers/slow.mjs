// A server that is slow to start, has instructions and needs a token.
//
//   node slow.mjs DELAY_FILE    starts after the milliseconds in that file, or once it is gone

import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const require = createRequire(new URL("../../interop/", import.meta.url));
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { z } = require("zod");

const token = process.env.SLOW_API_TOKEN;
if (!token) {
  console.error("SLOW_API_TOKEN is required");
  process.exit(1);
}

const [delayFile] = process.argv.slice(2);
let delayMs = 0;
try {
  delayMs = Number(readFileSync(delayFile, "utf8"));
} catch (error) {
  if (error.code !== "ENOENT") throw error;
}
while (existsSync(delayFile) && performance.now() < delayMs) await sleep(25);

const instructions = "Call whoami before any other tool of the slow server.";
const server = new McpServer({ name: "slow", version: "1.0.0" }, { instructions });
const say = (text) => ({ content: [{ type: "text", text }] });

server.registerTool("whoami", { description: "Says how this server was started" }, () => {
  const { name } = server.server.getClientVersion();
  return say(`client=${name}; token=${token}; folder=${process.cwd()}; pid=${process.pid};`);
});

server.registerTool(
  "large",
  { description: "Gives a reply of about that size", inputSchema: { bytes: z.number() } },
  // Hosts would cut a long text short, each in its own way.
  ({ bytes }) => ({ ...say("A large reply."), _meta: { padding: "x".repeat(bytes) } }),
);

server.registerTool("linger", { description: "Ignores SIGTERM and EOF from now on" }, () => {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
  return say("Lingering.");
});

await server.connect(new StdioServerTransport());
