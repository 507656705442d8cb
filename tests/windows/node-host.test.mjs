// The gateway behind the official SDK on Windows, which passes on only a few variables.
// Needs `npm ci` in this folder, `node` and `python` on the PATH, and TRUNKLINE_BIN.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import {
  getDefaultEnvironment,
  StdioClientTransport,
} from "@modelcontextprotocol/sdk/client/stdio.js";

const here = import.meta.dirname;
const memoryServer = join(here, "node_modules/@modelcontextprotocol/server-memory/dist/index.js");

assert.equal(process.platform, "win32");
assert.ok(process.env.TRUNKLINE_BIN, "TRUNKLINE_BIN must name trunkline.exe");

/**
 * A client of a gateway that has these servers, and the gateway's process id.
 * @param {import("node:test").TestContext} t
 * @param {(folder: string) => object} servers
 * @returns {Promise<{client: Client, pid: number, folder: string}>}
 */
async function connect(t, servers) {
  const folder = mkdtempSync(join(tmpdir(), "trunkline-"));
  const home = join(folder, "my files 文件");
  mkdirSync(home);
  const config = { mcpServers: servers(folder), trunkline: { startupWaitMs: 25_000 } };
  writeFileSync(join(home, "config.json"), JSON.stringify(config));
  const transport = new StdioClientTransport({
    command: process.env.TRUNKLINE_BIN,
    args: ["serve"],
    env: { TRUNKLINE_HOME: home },
  });
  const client = new Client({ name: "windows-test", version: "1" });
  t.after(async () => {
    await client.close();
    rmSync(folder, { recursive: true, maxRetries: 20 });
  });
  await client.connect(transport);
  // Under Wine, npx can take longer than the first list waits.
  const [prefix] = Object.keys(config.mcpServers);
  const isListed = async () =>
    (await client.listTools()).tools.some(({ name }) => name.startsWith(`${prefix}_`));
  for (const deadline = Date.now() + 90_000; !(await isListed()); await sleep(250)) {
    assert.ok(Date.now() < deadline, `${prefix} has no tools`);
  }
  return { client, pid: transport.pid, folder };
}

/**
 * @param {Client} client
 * @param {string} name
 * @param {object} args
 * @returns {Promise<string>}
 */
async function call(client, name, args) {
  const { isError, content } = await client.callTool({ name, arguments: args });
  assert.ok(!isError, content[0].text);
  return content[0].text;
}

/**
 * @param {number} pid
 * @returns {boolean}
 */
function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/**
 * An entry for server-memory. Each Node.js on the way to it adds its process id to `pids`, and
 * the server does not exit at the end of its input.
 * @param {string} folder
 * @param {string} command
 * @param {string[]} args
 * @returns {object}
 */
function memoryEntry(folder, command, args) {
  const preload = join(folder, "preload.cjs");
  writeFileSync(
    preload,
    `require("fs").appendFileSync(__dirname + "/pids", process.pid + " ");
     if (process.argv[1].includes("server-memory")) setTimeout(() => {}, 120_000);`,
  );
  const env = {
    MEMORY_FILE_PATH: join(folder, "memory.jsonl"),
    NODE_OPTIONS: `--require ${JSON.stringify(preload)}`,
    npm_config_offline: "true",
    npm_config_update_notifier: "false",
  };
  return { command, args, cwd: here, env };
}

test("the SDK leaves PATHEXT out, as these tests assume", () => {
  assert.ok(!Object.keys(getDefaultEnvironment()).includes("PATHEXT"));
});

for (const [command, ...args] of [
  ["node", memoryServer],
  ["npx", "-y", "@modelcontextprotocol/server-memory"],
  ["cmd", "/c", "npx", "-y", "@modelcontextprotocol/server-memory"],
  [memoryServer],
]) {
  test(`a server started by ${command} works, and ends with a killed gateway`, async (t) => {
    const servers = (folder) => ({ memory: memoryEntry(folder, command, args) });
    const { client, pid, folder } = await connect(t, servers);
    const entity = { name: "Zoë 笔记", entityType: "note", observations: [] };
    await call(client, "memory_create_entities", { entities: [entity] });
    assert.match(await call(client, "memory_read_graph", {}), /Zoë 笔记/);

    const started = readFileSync(join(folder, "pids"), "utf8").trim().split(" ").map(Number);
    let running = started.filter(isRunning);
    assert.notDeepEqual(running, []);
    process.kill(pid);
    for (const deadline = Date.now() + 30_000; running.length > 0 && Date.now() < deadline; ) {
      await sleep(25);
      running = running.filter(isRunning);
    }
    assert.deepEqual(running, []);
  });
}

test("a Python server reads and writes text that is not ASCII", async (t) => {
  const servers = () => ({ py: { command: "python", args: [join(here, "echo_server.py")] } });
  const { client } = await connect(t, servers);
  assert.equal(await call(client, "py_measure", { text: "Zoë笔记" }), "Zoë笔记 has 5 letters");
});
