// `maxResultBytes` on a real server, through a client that checks results against `outputSchema`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

import { connect, textOf } from "./lib/client.mjs";
import { Sandbox } from "./lib/sandbox.mjs";
import { realServers } from "./lib/servers.mjs";

const CAP = 50_000;

test("a 6 MB file is cut, saved whole, searched and paged", async (t) => {
  const sandbox = new Sandbox();
  const { filesystem } = realServers(sandbox.root);
  sandbox.configure({ fs: { ...filesystem, maxResultBytes: CAP }, plain: filesystem });
  const lines = Array.from(
    { length: 135_000 },
    (_, at) => `${at + 1} INFO 请求 "GET /index" took 12 ms, ok`,
  );
  lines[99_999] = "100000 ERROR the disk is full";
  const log = lines.join("\n");
  assert.ok(Buffer.byteLength(log) > 6e6);
  const path = sandbox.write("files/server.log", log);

  const client = await connect(t, sandbox);
  const { tools } = await client.listTools();
  const schemaOf = (name) => tools.find((tool) => tool.name === name).outputSchema;
  assert.ok(schemaOf("plain_read_text_file") && !schemaOf("fs_read_text_file"));
  const call = async (name, args) => {
    const result = await client.callTool({ name, arguments: args });
    assert.ok(Buffer.byteLength(JSON.stringify(result)) <= CAP);
    return result;
  };

  const [head, notice] = (await call("fs_read_text_file", { path })).content;
  const [, id, offset, file] = notice.text.match(/id "(.+)", and offset (\d+) .* saved in (.+)\]/);
  assert.equal(JSON.parse(readFileSync(file, "utf8")).content[0].text, log);

  const found = textOf(await call("trunkline_result", { id, query: "error" }));
  assert.match(found, /line 100000: 100000 ERROR the disk is full\n/);
  const [page] = (await call("trunkline_result", { id, offset: Number(offset) })).content;
  assert.ok(page.text.length > CAP / 2 && log.startsWith(head.text + page.text));

  const small = await call("fs_read_text_file", { path, head: 1 });
  assert.deepEqual(small.structuredContent, { content: lines[0] });
});
