// Each era of host with each era of server, with official SDKs at both ends.

import assert from "node:assert/strict";
import { join } from "node:path";
import test from "node:test";

import { Client as ModernClient } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { connect, launchOptions, textOf, watch } from "./lib/client.mjs";
import { interopDir, python, trunkline } from "./lib/paths.mjs";
import { Sandbox, TIMEOUT_MS } from "./lib/sandbox.mjs";
import { sdkServer } from "./lib/servers.mjs";

const MODERN = "2026-07-28";
const capabilities = { elicitation: { form: {} } };

function answer({ params }) {
  assert.match(params.message, /^\[\w+\] Your name\?$/);
  return { action: "accept", content: { name: "世界" } };
}

/** Each asserts the era of the host's hop, and gives a function that calls a tool. */
const hosts = {
  async legacy(t, sandbox) {
    let version;
    const prepare = (client, transport) => {
      client.setRequestHandler(ElicitRequestSchema, answer);
      transport.setProtocolVersion = (agreed) => {
        version = agreed;
      };
    };
    const client = await connect(t, sandbox, { capabilities, prepare });
    assert.equal(version, "2025-11-25");
    await client.listTools();
    return (name) => client.callTool({ name, arguments: {} });
  },

  async modern(t, sandbox) {
    const versionNegotiation = { mode: { pin: MODERN } };
    const client = new ModernClient(
      { name: "interop", version: "1.0.0" },
      { capabilities, versionNegotiation },
    );
    const transport = new StdioClientTransport(launchOptions(sandbox, sandbox.gateway));
    watch(t, client, transport);
    client.setRequestHandler("elicitation/create", answer);
    await client.connect(transport, { timeout: TIMEOUT_MS });
    assert.equal(client.getNegotiatedProtocolVersion(), MODERN);
    await client.listTools();
    return (name) => client.callTool({ name, arguments: {} });
  },
};

for (const hostEra of ["legacy", "modern"]) {
  for (const serverEra of ["legacy", "modern"]) {
    test(`a ${hostEra} host with a ${serverEra} server`, async (t) => {
      const sandbox = new Sandbox();
      sandbox.configure({ sdk: sdkServer(serverEra) });
      const call = await hosts[hostEra](t, sandbox);
      assert.equal(textOf(await call("sdk_era")), serverEra);
      assert.equal(textOf(await call("sdk_greet")), "Hello, 世界");
    });
  }
}

test("the Python SDK's modern client with servers of both eras", async () => {
  const sandbox = new Sandbox();
  sandbox.configure({ old: sdkServer("legacy"), new: sdkServer("modern") });
  const tools = ["old_era", "old_greet", "new_era", "new_greet"];
  const ran = await sandbox.run(python, [join(interopDir, "modern_host.py"), trunkline, ...tools]);
  assert.equal(ran.code, 0, ran.stderr);
  assert.deepEqual(JSON.parse(ran.stdout), {
    version: MODERN,
    texts: ["legacy", "Hello, Python", "modern", "Hello, Python"],
  });
});

test("the Python SDK's server, which speaks both eras, is spoken to as configured", async (t) => {
  const sandbox = new Sandbox();
  const entry = { command: python, args: [join(interopDir, "servers/either_era.py")] };
  sandbox.configure({ first: entry, forced: { ...entry, protocol: "modern" } });
  const call = await hosts.legacy(t, sandbox);
  assert.equal(textOf(await call("first_version")), "2025-11-25");
  assert.equal(textOf(await call("forced_version")), MODERN);
});
