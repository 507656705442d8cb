// The walk-through of docs/install.md, as a new user with an existing Cursor file goes through it.

import assert from "node:assert/strict";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { connect, textOf } from "./lib/client.mjs";
import { packagesDir, python } from "./lib/paths.mjs";
import { Sandbox, waitFor } from "./lib/sandbox.mjs";
import { serveKeyedSse } from "./servers/keyed-sse.mjs";

const MAPS_KEY = "k3y-0f-the-maps-s3rver";
const GITLAB_TOKEN = "n0t-a-real-t0ken-42";

const cursorFile = (mapsUrl) => `// My servers.
{
  "mcpServers": {
    // Remembers things between chats.
    "memory": {
      "command": "npx",
      "args": ["-y", "@modelcontextprotocol/server-memory"],
      "env": { "MEMORY_FILE_PATH": "\${userHome}/memory.jsonl" }
    },
    "thinking": { "command": "npx", "args": ["-y", "@modelcontextprotocol/server-sequential-thinking"] },
    "playwright": { "command": "npx", "args": ["-y", "@playwright/mcp"] }, // 浏览器
    "gitlab": {
      "command": "npx",
      "args": ["-y", "@zereight/mcp-gitlab"],
      "env": {
        // Renew in March.
        "GITLAB_PERSONAL_ACCESS_TOKEN": "${GITLAB_TOKEN}",
        "GITLAB_API_URL": "http://127.0.0.1:9/api/v4",
        "GITLAB_DISABLE_VERSION_CHECK": "true"
      }
    },
    // From the office PC.
    "office": { "command": "C:\\\\Tools\\\\office-mcp.exe", "env": {} },
    "maps": { "url": "${mapsUrl}" }
  }
}
`;

const COMMENT = /(?:^| )\/\/ .*/gm;
const serversOf = (text) => JSON.parse(text.replace(COMMENT, "")).mcpServers;
const commentsOf = (text) => text.match(COMMENT).sort();

test("a Cursor file is imported, used, extended under load and put back", async (t) => {
  const sandbox = new Sandbox();
  delete sandbox.env.TRUNKLINE_HOME;
  // npx finds the pinned packages above the folder that it starts in, and downloads nothing.
  symlinkSync(join(packagesDir, "node_modules"), sandbox.path("node_modules"), "junction");
  Object.assign(sandbox.env, { npm_config_offline: "true", npm_config_update_notifier: "false" });
  const original = cursorFile(await serveKeyedSse(t, MAPS_KEY));
  const file = sandbox.write("home/.cursor/mcp.json", original);
  const read = () => readFileSync(file, "utf8");

  const { stderr } = await sandbox.trunkline(["install", "--import"], { input: "y\n" });
  assert.deepEqual(Object.keys(serversOf(read())), ["office", "mux"], stderr);
  assert.match(stderr, /office stays in Cursor: .* a Windows program/);
  assert.ok(!stderr.includes(MAPS_KEY) && !stderr.includes(GITLAB_TOKEN), stderr);
  const installed = read();
  await sandbox.trunkline(["install", "--import", "--yes"]);
  assert.equal(read(), installed);

  const client = await connect(t, sandbox, { entry: serversOf(installed).mux });
  const call = async (name, args = {}) => textOf(await client.callTool({ name, arguments: args }));
  const tools = async () => (await client.listTools()).tools.map((tool) => tool.name);
  const expected = [
    "thinking_sequentialthinking",
    "playwright_browser_navigate",
    "gitlab_list_issues",
  ];
  await waitFor("every server's tools", async () => {
    const listed = await tools();
    return expected.every((name) => listed.includes(name));
  });
  assert.equal(await call("maps_route"), "turn left");
  const entities = [{ name: "Trunkline", entityType: "tool", observations: [] }];
  await call("memory_create_entities", { entities });
  assert.match(readFileSync(sandbox.path("home/memory.jsonl"), "utf8"), /Trunkline/);

  let isAdded = false;
  const keepCalling = async (tool, reply) => {
    do assert.match(await call(tool), reply);
    while (!isAdded);
  };
  const time = { command: python, args: ["-m", "mcp_server_time", "--local-timezone", "UTC"] };
  const add = async () => {
    await sandbox.trunkline(["add", "time", "--", time.command, ...time.args]);
    await waitFor("the new tools", async () => (await tools()).includes("time_get_current_time"));
  };
  await Promise.all([
    keepCalling("memory_read_graph", /Trunkline/),
    keepCalling("maps_route", /turn left/),
    add().finally(() => {
      isAdded = true;
    }),
  ]);
  assert.match(await call("time_get_current_time", { timezone: "UTC" }), /UTC/);
  await client.close();

  await sandbox.trunkline(["uninstall"], { input: "y\n" });
  assert.deepEqual(serversOf(read()), { ...serversOf(original), time });
  assert.deepEqual(commentsOf(read()), commentsOf(original));
});

test("a host's file that git tracks is changed only with --force", async () => {
  const sandbox = new Sandbox();
  const file = sandbox.write("work/.cursor/mcp.json", '{ "mcpServers": {} }\n');
  const git = async (...args) => assert.equal((await sandbox.run("git", args)).code, 0);
  const install = ["install", "--project", "--yes"];
  await git("init");
  await sandbox.trunkline([...install, "--dry-run"]);
  await git("add", ".");
  assert.match((await sandbox.trunkline(install, { code: 1 })).stderr, /teammates/);
  assert.deepEqual(serversOf(readFileSync(file, "utf8")), {});
  await sandbox.trunkline([...install, "--force"]);
  assert.ok(serversOf(readFileSync(file, "utf8")).mux.args.includes("--workspace"));
});
