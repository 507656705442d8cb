// A server that lists whatever a JSON file holds just then, such as {"tools": [...]}.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const INITIALIZE_RESULT = {
  protocolVersion: "2025-11-25",
  capabilities: { tools: {}, prompts: {}, resources: {} },
  serverInfo: { name: "fixed-lists", version: "1" },
};

const FIELDS = {
  "tools/list": "tools",
  "prompts/list": "prompts",
  "resources/list": "resources",
  "resources/templates/list": "resourceTemplates",
};

/** @param {string} method */
function resultOf(method) {
  const field = FIELDS[method];
  if (field) return { [field]: JSON.parse(readFileSync(process.argv[2], "utf8"))[field] ?? [] };
  return method === "initialize" ? INITIALIZE_RESULT : {};
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  if (id === undefined) continue;
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, result: resultOf(method) })}\n`);
}
