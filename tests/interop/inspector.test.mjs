// The official Inspector's command line as the host. It starts the gateway once per request.

import assert from "node:assert/strict";
import test from "node:test";

import { textOf } from "./lib/client.mjs";
import { node, script } from "./lib/paths.mjs";
import { Sandbox } from "./lib/sandbox.mjs";
import { realServers } from "./lib/servers.mjs";

test("the Inspector lists and uses real servers through one gateway", async (t) => {
  const sandbox = new Sandbox();
  const { git: _, ...servers } = realServers(sandbox.root);
  const entries = { mux: { ...sandbox.gateway, env: sandbox.env }, direct: servers.everything };
  const config = sandbox.write("inspector.json", JSON.stringify({ mcpServers: entries }));

  async function inspect(server, method, ...args) {
    const cli = [script("@modelcontextprotocol/inspector", "mcp-inspector"), "--cli"];
    const target = ["--config", config, "--server", server, "--method", method];
    const ran = await sandbox.run(node(), [...cli, ...target, ...args]);
    assert.equal(ran.code, 0, ran.stdout + ran.stderr);
    return JSON.parse(ran.stdout);
  }
  const call = (server, tool, ...pairs) =>
    inspect(
      server,
      "tools/call",
      "--tool-name",
      tool,
      ...pairs.flatMap((pair) => ["--tool-arg", pair]),
    );

  await t.test("the merged list", async () => {
    sandbox.configure(servers);
    const { tools } = await inspect("mux", "tools/list");
    const prefixes = new Set(tools.map(({ name }) => name.split("_")[0]));
    assert.deepEqual(prefixes, new Set([...Object.keys(servers), "geek-memo", "trunkline"]));
    const direct = (await inspect("direct", "tools/list")).tools;
    assert.deepEqual(
      tools.filter(({ name }) => name.startsWith("everything_")),
      direct.map((tool) => ({ ...tool, name: `everything_${tool.name}` })),
    );
  });

  await t.test("a call to each", async () => {
    // The list has filled the cache, so from here on a run need only start the server it calls.
    const lazy = Object.entries(servers).map(([id, entry]) => [id, { ...entry, lazy: true }]);
    sandbox.configure(Object.fromEntries(lazy));
    const sum = await call("mux", "everything_get-sum", "a=2", "b=3");
    assert.deepEqual(sum, await call("direct", "get-sum", "a=2", "b=3"));
    assert.match(textOf(sum), /5/);

    const note = sandbox.write("files/note.txt", "from a file");
    const thought = ["thought=Go", "thoughtNumber=1", "totalThoughts=1", "nextThoughtNeeded=false"];
    for (const [expected, tool, ...pairs] of [
      [/"entities"/, "memory_read_graph"],
      [/^from a file$/, "filesystem_read_text_file", `path=${note}`],
      [/"thoughtNumber": 1/, "thinking_sequentialthinking", ...thought],
      [/\+08:00/, "time_get_current_time", "timezone=Asia/Shanghai"],
      [/memo\.md/, "geek-memo_append_memo", "entry=inspected"],
    ]) {
      assert.match(textOf(await call("mux", tool, ...pairs)), expected);
    }
    const { contents } = await inspect("mux", "resources/read", "--uri", "memo://memo");
    assert.match(contents[0].text, /^- inspected$/m);
  });
});
