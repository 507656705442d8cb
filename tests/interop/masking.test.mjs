// What real servers say of themselves holds no secret, so masking must leave all of it alone.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";

import { connect } from "./lib/client.mjs";
import { Sandbox } from "./lib/sandbox.mjs";
import { realServers } from "./lib/servers.mjs";

test("real servers' definitions and instructions get no mask", async (t) => {
  const sandbox = new Sandbox();
  const servers = realServers(sandbox.path("work"));
  servers.gitlab.env.GITLAB_TOOLSETS = "all";
  sandbox.configure(servers, { transcript: { bodies: "full" } });
  const client = await connect(t, sandbox);
  await client.listTools();
  await client.close();

  await sandbox.trunkline(["transcript", "export", "-o", "report.jsonl"]);
  const lines = readFileSync(sandbox.path("work/report.jsonl"), "utf8").trimEnd().split("\n");
  const replies = lines.map((line) => JSON.parse(line)).filter(({ msg }) => msg?.result);
  for (const id of Object.keys(servers)) {
    const results = replies.filter(({ server }) => server === id).map(({ msg }) => msg.result);
    assert.ok(
      results.some(({ tools }) => tools?.length),
      `${id} listed no tool`,
    );
    assert.deepEqual(JSON.stringify(results).match(/.{0,60}\[redacted.{0,30}/g), null);
  }

  // The cache searches the same definitions as text, and leaves out a listing with a mask.
  const folder = sandbox.path("trunkline/cache/catalog");
  const entries = readdirSync(folder).filter((name) => name.endsWith(".json"));
  const read = (name) => JSON.parse(readFileSync(`${folder}/${name}`, "utf8")).content;
  assert.equal(entries.filter((name) => read(name).listing).length, Object.keys(servers).length);
});
