// `confirm` and `readOnly`, with the official clients of both eras and the real server-filesystem.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";

import { Client as ModernClient } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { connect, launchOptions, textOf, watch } from "./lib/client.mjs";
import { interopDir, python, trunkline } from "./lib/paths.mjs";
import { Sandbox, TIMEOUT_MS } from "./lib/sandbox.mjs";
import { realServers, sdkServer } from "./lib/servers.mjs";

const VERSIONS = { legacy: "2025-11-25", modern: "2026-07-28" };
const capabilities = { elicitation: { form: {} } };

async function typescriptClient(t, sandbox, era, answer) {
  if (era === "legacy") {
    const prepare = (client) => client.setRequestHandler(ElicitRequestSchema, answer);
    return connect(t, sandbox, { capabilities, prepare });
  }
  const options = { capabilities, versionNegotiation: { mode: { pin: VERSIONS.modern } } };
  const client = new ModernClient({ name: "interop", version: "1.0.0" }, options);
  const transport = new StdioClientTransport(launchOptions(sandbox, sandbox.gateway));
  watch(t, client, transport);
  client.setRequestHandler("elicitation/create", answer);
  await client.connect(transport, { timeout: TIMEOUT_MS });
  return client;
}

/** Each makes one call, answers every question with `action`, and gives `{asked, result}`. */
const hosts = {
  async TypeScript(t, sandbox, era, [name, args, action]) {
    const asked = [];
    const client = await typescriptClient(t, sandbox, era, ({ params }) => {
      asked.push(params.message);
      const wantsName = "name" in params.requestedSchema.properties;
      return wantsName ? { action, content: { name: "世界" } } : { action };
    });
    await client.listTools();
    const result = await client.callTool({ name, arguments: args });
    await client.close();
    return { asked, result };
  },

  async Python(_t, sandbox, era, [name, args, action]) {
    const [script, mode] = [join(interopDir, "confirm_host.py"), era === "legacy" ? era : "auto"];
    const words = [script, trunkline, mode, name, JSON.stringify(args), action];
    const ran = await sandbox.run(python, words);
    assert.equal(ran.code, 0, ran.stderr);
    const outcome = JSON.parse(ran.stdout);
    assert.equal(outcome.version, VERSIONS[era]);
    return outcome;
  },
};

for (const [sdk, host] of Object.entries(hosts)) {
  for (const era of Object.keys(VERSIONS)) {
    test(`the ${sdk} SDK's ${era} client is asked before a write`, async (t) => {
      const sandbox = new Sandbox();
      const call = (...words) => host(t, sandbox, era, words);
      sandbox.configure({ fs: { ...realServers(sandbox.root).filesystem, confirm: true } });
      const args = { path: sandbox.path("files/new.txt"), content: "one\u202etwo" };

      const refused = await call("fs_write_file", args, "decline");
      assert.match(refused.asked[0], /Tool: write_file\n.*content: "one\\u\{202e\}two"/s);
      assert.ok(refused.result.isError && !existsSync(args.path));
      assert.equal((await call("fs_write_file", args, "accept")).asked.length, 1);
      assert.equal(readFileSync(args.path, "utf8"), args.content);

      for (const serverEra of Object.keys(VERSIONS)) {
        sandbox.configure({ sdk: { ...sdkServer(serverEra), confirm: ["greet"] } });
        const { asked, result } = await call("sdk_greet", {}, "accept");
        assert.deepEqual(asked.slice(1), ["[sdk] Your name?"]);
        assert.equal(textOf(result), "Hello, 世界");
      }
    });
  }
}

test("readOnly and trunkline_read let server-filesystem read and not write", async (t) => {
  const sandbox = new Sandbox();
  const { filesystem } = realServers(sandbox.root);
  sandbox.configure({
    ro: { ...filesystem, readOnly: true },
    fs: { ...filesystem, expose: "search" },
  });
  const path = sandbox.write("files/kept.txt", "kept");
  const client = await connect(t, sandbox);
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  assert.ok(names.includes("ro_read_text_file") && !names.includes("ro_write_file"));
  const write = { path, content: "lost" };
  await assert.rejects(client.callTool({ name: "ro_write_file", arguments: write }), /readOnly/);
  const read = (name, args) =>
    client.callTool({ name: "trunkline_read", arguments: { name, arguments: args } });
  assert.ok((await read("fs_write_file", write)).isError);
  assert.equal(textOf(await read("fs_read_text_file", { path })), "kept");
});
