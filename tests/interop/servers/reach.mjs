#!/usr/bin/env node
// A server with no dependencies, whose tools try to reach a file, an address or a socket.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";

const tools = {
  read: ({ path }) => readFileSync(path, "utf8"),
  write: ({ path }) => writeFileSync(path, "written") ?? "written",
  fetch: async ({ url }) => {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`${response.status} from ${url}`);
    return response.text();
  },
  connect: async (options) => {
    const socket = connect(options);
    await once(socket, "connect");
    socket.destroy();
    return "connected";
  },
  launch: () => JSON.stringify({ argv: process.argv, env: process.env, cwd: process.cwd() }),
  // Both this process and a detached child then outlast their input and SIGTERM.
  linger: async ({ marker }) => {
    const stay = () => process.on("SIGTERM", () => {}) && setTimeout(() => {}, 120_000);
    stay();
    const options = { detached: true, stdio: "ignore" };
    await once(spawn(process.execPath, ["-e", `(${stay})()`, marker], options), "spawn");
    return "lingering";
  },
};

async function call({ name, arguments: args }) {
  try {
    return { content: [{ type: "text", text: await tools[name](args) }] };
  } catch (error) {
    return { content: [{ type: "text", text: error.message }], isError: true };
  }
}

if (process.env.WRITE_AT_START) writeFileSync(process.env.WRITE_AT_START, "");
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "reach", version: "1.0.0" },
  }),
  "tools/list": () => ({
    tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })),
  }),
  "tools/call": call,
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const result = (await methods[method]?.(params)) ?? {};
  const isProtocolError = result.isError && params.arguments.asProtocolError;
  const error = isProtocolError && { code: -32603, message: result.content[0].text };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(error ? { error } : { result }) }));
}
