// Plays the host and its user for the conformance suite, which passes a server's URL. It puts that
// server behind `trunkline serve`, uses all that is listed, and signs in when the gateway asks it to.
// All that reaches the suite's servers, but for the visit to the sign-in page, comes from Trunkline.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { get } from "node:http";
import { createInterface } from "node:readline";

import { trunkline } from "./lib/paths.mjs";
import { Sandbox } from "./lib/sandbox.mjs";

/** A user gives up at some point. */
const MAX_LOGINS = 3;
const SAMPLES = { string: "text", number: 2, integer: 2, boolean: true };
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const sandbox = new Sandbox();

/**
 * @param {string[]} args
 * @returns {import("node:child_process").ChildProcess}
 */
function start(args) {
  const stdio = ["pipe", "pipe", "inherit"];
  return spawn(trunkline, args, { cwd: sandbox.path("work"), env: sandbox.env, stdio });
}

/**
 * @param {{properties?: object}} schema
 * @returns {object} each property's default, as a form would show it, or else a value of its type
 */
function fillIn({ properties = {} }) {
  const entries = Object.entries(properties);
  return Object.fromEntries(entries.map(([name, it]) => [name, it.default ?? SAMPLES[it.type]]));
}

/**
 * @param {{method: string, params?: object}} request one of the server's
 * @returns {object} its result
 */
function answer({ method, params }) {
  if (method !== "elicitation/create") return {};
  return { action: "accept", content: fillIn(params.requestedSchema) };
}

/**
 * Speaks JSON-RPC by hand, since loading an SDK would double the time of each scenario.
 * @param {import("node:child_process").ChildProcess} gateway
 * @returns {Promise<(method: string, params?: object) => Promise<object>>}
 */
async function connect(gateway) {
  const write = (fields) =>
    gateway.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...fields })}\n`);
  const waiting = [];
  createInterface(gateway.stdout).on("line", (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (!method) waiting[id](result ?? { error });
    else if (id !== undefined) write({ id, result: answer({ method, params }) });
  });
  const request = (method, params = {}) =>
    new Promise((resolve) => write({ id: waiting.push(resolve) - 1, method, params }));
  const protocolVersion = process.env.HOST_REVISION ?? "2025-11-25";
  const capabilities = { elicitation: {}, roots: {}, sampling: {} };
  const clientInfo = { name: "conformance-host", version: "1.0.0" };
  if (protocolVersion < "2026") {
    await request("initialize", { protocolVersion, capabilities, clientInfo });
    write({ method: "notifications/initialized" });
    return request;
  }
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": protocolVersion,
    "io.modelcontextprotocol/clientCapabilities": capabilities,
    "io.modelcontextprotocol/clientInfo": clientInfo,
  };
  return async (method, params) => {
    let result = await request(method, { ...params, _meta });
    while (result.resultType === "input_required") {
      const { inputRequests = {}, requestState } = result;
      const answers = Object.entries(inputRequests).map(([key, it]) => [key, answer(it)]);
      const inputResponses = Object.fromEntries(answers);
      result = await request(method, { ...params, _meta, inputResponses, requestState });
    }
    return result;
  };
}

/** @returns {Promise<boolean>} whether the gateway asked for a login */
async function useServer() {
  const gateway = start(["serve"]);
  const request = await connect(gateway);
  const { tools } = await request("tools/list");
  const calls = tools
    .filter(({ name }) => !name.startsWith("trunkline_"))
    .map(({ name, inputSchema }) => ({ name, arguments: fillIn(inputSchema) }));
  const replies = [];
  for (const call of context.toolCalls ?? calls) replies.push(await request("tools/call", call));
  for (const { uri } of (await request("resources/list")).resources) {
    replies.push(await request("resources/read", { uri }));
  }
  for (const { name } of (await request("prompts/list")).prompts) {
    replies.push(await request("prompts/get", { name }));
  }
  replies.push(await request("tools/call", { name: "trunkline_status", arguments: {} }));
  gateway.stdin.end();
  await once(gateway, "close");
  console.log(JSON.stringify(replies));
  return JSON.stringify(replies).includes("trunkline login");
}

/**
 * @param {string} url
 * @returns {Promise<import("node:http").IncomingHttpHeaders>}
 */
async function visit(url) {
  const [response] = await once(get(url, { agent: false }), "response");
  return response.resume().headers;
}

/** @returns {Promise<boolean>} whether it worked */
async function signIn() {
  const login = start(["login", "server", "--no-browser"]);
  // The suite's sign-in page approves at once, and redirects to Trunkline's callback.
  createInterface(login.stdout).once("line", async (url) => {
    const { location } = await visit(url);
    if (location) await visit(location);
    else login.kill();
  });
  const [code] = await once(login, "close");
  return code === 0;
}

// The suite also starts scenarios that it does not score, for extensions that Trunkline lacks.
const { HOST_SCENARIOS, MCP_CONFORMANCE_SCENARIO } = process.env;
if (HOST_SCENARIOS?.split(",").includes(MCP_CONFORMANCE_SCENARIO) === false) process.exit(1);

const auth = {
  CLIENT_ID: context.client_id,
  CLIENT_SECRET: context.client_secret,
  // The suite expects this client id, and nothing fetches it.
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
};
sandbox.configure({
  server: { url: process.argv.at(-1), prefix: "", auth },
  "geek-memo": { disabled: true },
});
for (let logins = 0; await useServer(); logins += 1) {
  if (logins === MAX_LOGINS || !(await signIn())) process.exit(1);
}
