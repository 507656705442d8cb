// The gateway behind the official SDK on Windows, which passes on only a few variables.
// Needs `npm ci` in this folder, `node` and `python` on the PATH, and TRUNKLINE_BIN.

import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { getDefaultEnvironment } from "@modelcontextprotocol/sdk/client/stdio.js";

import { call, open } from "./host.mjs";

const here = import.meta.dirname;
const memoryServer = join(here, "node_modules/@modelcontextprotocol/server-memory/dist/index.js");

assert.equal(process.platform, "win32");
assert.ok(process.env.TRUNKLINE_BIN, "TRUNKLINE_BIN must name trunkline.exe");

/**
 * A client of a gateway that has these servers, and the gateway's process id.
 * @param {import("node:test").TestContext} t
 * @param {(folder: string) => object} servers
 * @param {(home: string) => Promise<void>} [before] Runs once the config is written.
 * @returns {Promise<{client: object, pid: number, folder: string}>}
 */
async function connect(t, servers, before) {
  const folder = mkdtempSync(join(tmpdir(), "trunkline-"));
  const home = join(folder, "my files 文件");
  mkdirSync(home);
  const trunkline = { startupWaitMs: 25_000, shareLingerMs: 0 };
  const config = { mcpServers: servers(folder), trunkline };
  writeFileSync(join(home, "config.json"), JSON.stringify(config));
  await before?.(home);
  const { client, pid } = await open(home, Object.keys(config.mcpServers)[0]);
  t.after(async () => {
    await client.close();
    rmSync(folder, { recursive: true, maxRetries: 20 });
  });
  return { client, pid, folder };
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
 * @param {number[]} pids
 */
async function waitForEnd(pids) {
  let running = pids;
  for (const deadline = Date.now() + 30_000; running.length > 0 && Date.now() < deadline; ) {
    await sleep(25);
    running = running.filter(isRunning);
  }
  assert.deepEqual(running, []);
}

/**
 * @param {string} folder
 * @returns {number[]}
 */
function startedIn(folder) {
  return readFileSync(join(folder, "pids"), "utf8").trim().split(" ").map(Number);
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

    const running = startedIn(folder).filter(isRunning);
    assert.notDeepEqual(running, []);
    process.kill(pid);
    await waitForEnd(running);
  });
}

test("two hosts share a server started by npx.cmd, which outlives the first", async (t) => {
  const args = ["-y", "@modelcontextprotocol/server-memory"];
  const servers = (folder) => ({ memory: { ...memoryEntry(folder, "npx", args), share: true } });
  let first, firstGateway, started;
  const { client, folder } = await connect(t, servers, async (home) => {
    first = fork(join(here, "other-host.mjs"), [home]);
    t.after(() => first.kill());
    const failed = once(first, "exit").then(() => assert.fail("the first host has ended"));
    [firstGateway] = await Promise.race([once(first, "message"), failed]);
    started = startedIn(join(home, ".."));
  });
  const running = started.filter(isRunning);
  assert.notDeepEqual(running, []);
  // Its tools came from the cache, so only a call shows that this gateway has attached.
  await call(client, "memory_read_graph", {});

  // Node.js has its children in a job that ends with it.
  first.kill();
  await waitForEnd([firstGateway]);
  assert.match(await call(client, "memory_read_graph", {}), /from the other host/);
  assert.deepEqual(startedIn(folder), started);
  assert.deepEqual(running.filter(isRunning), running);

  await client.close();
  await waitForEnd(running);
});

test("a Python server reads and writes text that is not ASCII", async (t) => {
  const servers = () => ({ py: { command: "python", args: [join(here, "echo_server.py")] } });
  const { client } = await connect(t, servers);
  assert.equal(await call(client, "py_measure", { text: "Zoë笔记" }), "Zoë笔记 has 5 letters");
});
