// Real servers over each HTTP transport, beside a stdio server, and over HTTPS.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, connect as dial } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { test } from "node:test";
import tls from "node:tls";
import { pathToFileURL } from "node:url";

import { Client as ModernClient } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { connect, launchOptions, textOf, watch } from "./lib/client.mjs";
import { interopDir, node, python, script } from "./lib/paths.mjs";
import { Sandbox, waitFor } from "./lib/sandbox.mjs";
import { realServers } from "./lib/servers.mjs";

/**
 * @param {import("node:net").Server} server
 * @returns {Promise<number>} the loopback port that it now listens on
 */
async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

/**
 * Runs server-everything until the test ends.
 * @param {import("node:test").TestContext} t
 * @param {Sandbox} sandbox
 * @param {"sse" | "streamableHttp"} transport
 */
async function everything(t, sandbox, transport) {
  const placeholder = createServer();
  const port = await listen(placeholder);
  await once(placeholder.close(), "close");
  const loopback = `--import=${pathToFileURL(join(interopDir, "lib/loopback.mjs"))}`;
  const args = [loopback, script("@modelcontextprotocol/server-everything"), transport];
  let child;
  const start = async () => {
    const env = { ...sandbox.env, PORT: String(port) };
    child = spawn(node(), args, { env, stdio: ["ignore", "ignore", "pipe"] });
    let said = "";
    child.stderr.on("data", (text) => {
      said += text;
    });
    await waitFor(`the ${transport} server`, () => said.includes(`port ${port}`));
  };
  t.after(() => child.kill("SIGKILL"));
  await start();
  const restart = async () => {
    child.kill("SIGKILL");
    await once(child, "exit");
    await start();
  };
  const url = `http://127.0.0.1:${port}/${transport === "sse" ? "sse?key=test" : "mcp"}`;
  return { url, port, restart };
}

const call = (client, name, args, options) =>
  client.callTool({ name, arguments: args }, undefined, options);

test("server-everything over HTTP", async (t) => {
  const sandbox = new Sandbox();
  const [sse, http] = await Promise.all([
    everything(t, sandbox, "sse"),
    everything(t, sandbox, "streamableHttp"),
  ]);
  const stdio = realServers(sandbox.path("work")).everything;
  sandbox.configure({ stdio, sse: { url: sse.url }, http: { url: http.url } });
  const accept = () => ({ action: "accept", content: { name: "Tester" } });
  const client = await connect(t, sandbox, {
    capabilities: { elicitation: {} },
    prepare: (client) => client.setRequestHandler(ElicitRequestSchema, accept),
  });
  const toolsOf = async (id) => {
    const own = (await client.listTools()).tools.filter(({ name }) => name.startsWith(`${id}_`));
    return own.map((tool) => ({ ...tool, name: tool.name.slice(id.length + 1) }));
  };
  // It adds this tool once it has seen the client's capabilities.
  const asks = ({ name }) => name === "trigger-elicitation-request";
  for (const id of ["stdio", "sse", "http"]) {
    await waitFor(`the tools of ${id}`, async () => (await toolsOf(id)).some(asks));
  }

  for (const [id, server] of Object.entries({ sse, http })) {
    const longCall = (args, onprogress) =>
      call(client, `${id}_trigger-long-running-operation`, args, { onprogress });
    const elicit = async () => {
      assert.match(textOf(await call(client, `${id}_trigger-elicitation-request`, {})), /Tester/);
    };

    await t.test(`${id}: definitions and results equal those over stdio`, async () => {
      assert.deepEqual(await toolsOf(id), await toolsOf("stdio"));
      for (const [tool, args] of [
        ["echo", { message: "你好\n" }],
        ["get-tiny-image", {}],
      ]) {
        const overStdio = await call(client, `stdio_${tool}`, args);
        assert.deepEqual(await call(client, `${id}_${tool}`, args), overStdio);
      }
    });

    await t.test(`${id}: progress`, async () => {
      const steps = [];
      textOf(await longCall({ duration: 0.2, steps: 4 }, ({ progress }) => steps.push(progress)));
      assert.deepEqual(steps, [1, 2, 3, 4]);
    });

    await t.test(`${id}: an elicitation`, elicit);

    await t.test(`${id}: a restart fails the open call, and then all works again`, async () => {
      const { promise: isRunning, resolve } = Promise.withResolvers();
      const open = longCall({ duration: 50, steps: 500 }, resolve);
      await isRunning;
      await server.restart();
      const failure = await open;
      assert.equal(failure.isError, true);
      assert.match(failure.content[0].text, /may have run/);
      assert.equal(textOf(await call(client, "stdio_echo", { message: "on" })), "Echo: on");
      const echo = () => call(client, `${id}_echo`, { message: "back" });
      await waitFor("the server's return", async () => !(await echo()).isError);
      await waitFor("its tools", async () => (await toolsOf(id)).some(asks));
      await elicit();
    });
  }
});

test("the Python SDK's server is reached in the host's era, with the headers that it checks", async (t) => {
  const sandbox = new Sandbox();
  const options = { env: sandbox.env, stdio: ["ignore", "pipe", "inherit"] };
  const server = spawn(python, [join(interopDir, "servers/over_http.py")], options);
  t.after(() => server.kill("SIGKILL"));
  const origin = `http://127.0.0.1:${Number(await once(server.stdout, "data"))}`;
  sandbox.configure({
    // Starlette redirects this to the path with no slash.
    detected: { url: `${origin}/mcp/` },
    legacy: { url: `${origin}/mcp`, protocol: "legacy" },
    sse: { url: `${origin}/sse` },
  });
  const legacyHost = await connect(t, sandbox);
  const versionNegotiation = { mode: { pin: "2026-07-28" } };
  const modernHost = new ModernClient({ name: "interop", version: "1" }, { versionNegotiation });
  const transport = new StdioClientTransport(launchOptions(sandbox, sandbox.gateway));
  watch(t, modernHost, transport);
  await modernHost.connect(transport);
  const where = async (host, id) => textOf(await call(host, `${id}_where`, { region: "华北" }));
  assert.equal(await where(modernHost, "detected"), "华北 2026-07-28 /mcp =?base64?5Y2O5YyX?=");
  assert.equal(await where(legacyHost, "detected"), "华北 2025-11-25 /mcp None");
  assert.equal(await where(modernHost, "legacy"), "华北 2025-11-25 /mcp None");
  assert.equal(await where(legacyHost, "sse"), "华北 2025-11-25 /messages/ None");
});

test("HTTPS works with a trusted certificate, and says what is wrong with others", async (t) => {
  const sandbox = new Sandbox();
  const openssl = async (name, options) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const args = `req -x509 -days 1 -subj /CN=${name} ${key} -out ${name}.pem ${options}`;
    const { code, stderr } = await sandbox.run("openssl", args.trim().split(" "));
    assert.equal(code, 0, stderr);
  };
  await openssl("authority", "");
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  await openssl("server", `-CA authority.pem -CAkey authority.key ${extensions}`);

  const plain = await everything(t, sandbox, "streamableHttp");
  const [key, cert] = ["key", "pem"].map((it) => readFileSync(sandbox.path(`work/server.${it}`)));
  const front = tls.createServer({ key, cert }, (socket) => {
    pipeline(socket, dial(plain.port, "127.0.0.1"), socket, () => {});
  });
  const port = await listen(front);
  t.after(() => front.close());
  sandbox.configure({
    secure: { url: `https://127.0.0.1:${port}/mcp` },
    misnamed: { url: `https://localhost:${port}/mcp` },
  });

  const env = { SSL_CERT_FILE: sandbox.path("work/authority.pem") };
  const client = await connect(t, sandbox, { entry: { ...sandbox.gateway, env } });
  assert.equal(textOf(await call(client, "secure_echo", { message: "hi" })), "Echo: hi");
  const untrusted = await sandbox.trunkline(["doctor", "secure"], { code: 1 });
  assert.match(untrusted.stdout, /certificate that this computer does not trust/);
  const misnamed = await sandbox.trunkline(["doctor", "misnamed"], { code: 1, env });
  assert.match(misnamed.stdout, /certificate for another name/);
});
