// From a real server's fault to a report, and from the report back to the fault.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { connect, textOf } from "./lib/client.mjs";
import { trunkline } from "./lib/paths.mjs";
import { Sandbox, waitFor } from "./lib/sandbox.mjs";
import { realServers } from "./lib/servers.mjs";

const TOKEN = "tok-5f3a9c1e7b-secret";

// As a careless dependency would: it logs to stdout, token and all, and throws from a timer.
const CARELESS_PRELOAD = `
  const fs = require("node:fs").promises;
  const readFile = fs.readFile;
  fs.readFile = async (path, ...rest) => {
    const text = await readFile(path, ...rest);
    if (path !== process.env.MEMORY_FILE_PATH) return text;
    console.log("syncing with " + process.env.SYNC_TOKEN);
    if (!text.includes("Poison")) return text;
    return new Promise(() => setTimeout(() => { throw new Error("cannot sync Poison"); }));
  };
  require("node:module").syncBuiltinESMExports();
`;

/** server-memory with that preload, on a machine of its own. */
function machineWithFault() {
  const sandbox = new Sandbox();
  const { memory } = realServers(sandbox.path("home"));
  sandbox.write("home/memory.jsonl", "");
  const preload = sandbox.write("home/preload.cjs", CARELESS_PRELOAD);
  const args = ["--require", preload, ...memory.args];
  sandbox.configure({ memory: { ...memory, args, env: { ...memory.env, SYNC_TOKEN: TOKEN } } });
  return { sandbox, fixed: memory };
}

async function triggerFault(client) {
  const call = (name, args) => client.callTool({ name: `memory_${name}`, arguments: args });
  assert.ok((await client.listTools()).tools.some(({ name }) => name === "memory_read_graph"));
  const entities = [{ name: "Poison", entityType: "plant", observations: [] }];
  assert.match(textOf(await call("create_entities", { entities })), /Poison/);
  const crash = await call("read_graph", {});
  assert.equal(crash.isError, true);
  assert.match(crash.content[0].text, /cannot sync Poison/);
  await waitFor("the stray line", () => client.stderr.includes("[memory] syncing with [redacted:"));
  await client.close();
}

test("a real server's crash is exported, and shows again in both kinds of replay", async (t) => {
  const user = machineWithFault().sandbox;
  await triggerFault(await connect(t, user));
  const exporting = ["transcript", "export", "--server", "memory", "--last", "10m"];
  const { stdout: summary } = await user.trunkline([...exporting, "-o", "report.jsonl"]);
  assert.match(summary, /memory-server/);
  assert.match(summary, /tools\/call read_graph: never answered/);
  const report = user.path("work/report.jsonl");
  for (const secret of [TOKEN, user.path("home")]) {
    assert.ok(!readFileSync(report, "utf8").includes(secret), secret);
  }

  const { sandbox: author, fixed } = machineWithFault();
  const replay = async (code) => {
    const args = ["transcript", "replay", report, "--allow-writes", "--json"];
    const { requests } = JSON.parse((await author.trunkline(args, { code })).stdout);
    return Object.fromEntries(requests.map((verdict) => [verdict.name ?? verdict.method, verdict]));
  };
  const again = await replay(0);
  assert.equal(again.create_entities.result, "same");
  assert.match(again.read_graph.notes[0], /^no reply, as recorded/);
  assert.equal(again.noise.result, "same");

  author.write("home/memory.jsonl", "");
  author.configure({ memory: fixed });
  assert.match((await replay(1)).read_graph.diff, /^-no reply: the server died$.*^\+.*Poison/ms);

  const stranger = new Sandbox();
  const standIn = { command: trunkline, args: ["transcript", "replay", report, "--serve"] };
  stranger.configure({ memory: standIn });
  await triggerFault(await connect(t, stranger));
});
