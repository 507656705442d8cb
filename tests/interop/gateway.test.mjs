// Real servers together behind one gateway, compared with a direct connection to each.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";

import { connect, textOf } from "./lib/client.mjs";
import { Sandbox } from "./lib/sandbox.mjs";
import { realServers } from "./lib/servers.mjs";

/** The capability, method and field of each list. */
const LISTS = [
  ["tools", "tools/list", "tools"],
  ["prompts", "prompts/list", "prompts"],
  ["resources", "resources/list", "resources"],
  ["resources", "resources/templates/list", "resourceTemplates"],
];

/** Keeps unknown fields, which the SDK's typed methods would drop on both sides. */
const request = (client, method, params) => client.request({ method, params }, ResultSchema);

async function list(client, method, field) {
  const items = [];
  let cursor;
  do {
    const page = await request(client, method, { cursor });
    items.push(...page[field]);
    cursor = page.nextCursor;
  } while (cursor);
  return items;
}

/** Requests whose results do not vary between runs, by server. */
function requests(sandbox) {
  const call = (name, args = {}) => ["tools/call", { name, arguments: args }];
  const entity = { name: "网关", entityType: "program", observations: ["routes calls"] };
  const note = sandbox.path("files", "note.txt");
  return {
    everything: [
      call("echo", { message: 'quotes " and 😀' }),
      call("get-sum", { a: 0.1, b: 0.2 }),
      call("get-sum", { a: "not a number" }),
      call("get-tiny-image"),
      call("get-structured-content", { location: "Chicago" }),
      call("get-annotated-message", { messageType: "error", includeImage: true }),
      call("get-resource-links", { count: 2 }),
      ["prompts/get", { name: "args-prompt", arguments: { city: "Hangzhou" } }],
      ["resources/read", { uri: "demo://resource/static/document/architecture.md" }],
    ],
    memory: [
      call("create_entities", { entities: [entity] }),
      call("search_nodes", { query: "routes" }),
      call("delete_entities", { entityNames: [entity.name] }),
    ],
    filesystem: [
      call("write_file", { path: note, content: "one\r\ntwo\n".repeat(50_000) }),
      call("read_text_file", { path: note }),
      call("read_text_file", { path: sandbox.path("files", "missing.txt") }),
    ],
    thinking: [
      call("sequentialthinking", {
        thought: "Start",
        thoughtNumber: 1,
        totalThoughts: 1,
        nextThoughtNeeded: false,
      }),
    ],
    time: [
      call("convert_time", {
        source_timezone: "Asia/Shanghai",
        time: "25:00",
        target_timezone: "UTC",
      }),
    ],
    git: [call("git_status", { repo_path: sandbox.path("repository") })],
    playwright: [],
    gitlab: [],
  };
}

test("the TypeScript SDK's client, with eight real servers and geek-memo", async (t) => {
  const sandbox = new Sandbox();
  const servers = realServers(sandbox.root);
  sandbox.configure(servers);
  const gateway = await connect(t, sandbox);
  // The typed method checks every definition as a host would.
  await gateway.listTools();

  for (const [id, entry] of Object.entries(servers)) {
    await t.test(`${id} is the same as over a direct connection, but for names`, async (t) => {
      const direct = await connect(t, sandbox, { entry });
      for (const [capability, method, field] of LISTS) {
        const offered = direct.getServerCapabilities()[capability];
        const own = offered ? await list(direct, method, field) : [];
        const merged = (await request(gateway, method, {}))[field];
        const exposed = merged.filter(({ name }) => name.startsWith(`${id}_`));
        if (field === "tools") assert.ok(own.length > 0);
        const prefixed = own.map((item) => ({ ...item, name: `${id}_${item.name}` }));
        assert.deepEqual(exposed, prefixed, method);
      }
      // Both copies share their data, so each gets the whole sequence in turn.
      async function results(client, prefix) {
        const all = [];
        for (const [method, params] of requests(sandbox)[id]) {
          const named = params.name ? { ...params, name: prefix + params.name } : params;
          all.push(await request(client, method, named));
        }
        return all;
      }
      assert.deepEqual(await results(gateway, `${id}_`), await results(direct, ""));
    });
  }

  await t.test("the time is told", async () => {
    const call = { name: "time_get_current_time", arguments: { timezone: "Asia/Shanghai" } };
    assert.match(JSON.parse(textOf(await gateway.callTool(call))).datetime, /\+08:00$/);
  });

  await t.test("a completion and a templated read reach their server", async () => {
    const ref = { type: "ref/prompt", name: "everything_completable-prompt" };
    const argument = { name: "department", value: "Eng" };
    assert.deepEqual((await gateway.complete({ ref, argument })).completion.values, [
      "Engineering",
    ]);
    const { contents } = await gateway.readResource({ uri: "demo://resource/dynamic/text/7" });
    assert.match(contents[0].text, /^Resource 7/);
  });

  await t.test("geek-memo works beside them", async () => {
    textOf(
      await gateway.callTool({ name: "geek-memo_append_memo", arguments: { entry: "试一试" } }),
    );
    const { contents } = await gateway.readResource({ uri: "memo://memo" });
    assert.match(contents[0].text, /^- 试一试$/m);
    assert.equal(readFileSync(sandbox.path("trunkline/memo/memo.md"), "utf8"), contents[0].text);
    const { messages } = await gateway.getPrompt({ name: "geek-memo_daily_review" });
    assert.match(JSON.stringify(messages), /试一试/);
  });
});
