// A model that makes the calls of a script, one a turn, and records what it is sent.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { APIS } from "./apis.mjs";

/** The port is always free, as each host has a network of its own. */
export const MODEL_URL = "http://127.0.0.1:8080";
const REPEAT_MS = 300;

/**
 * @typedef {{tool: string, args?: object, until?: string}} Step it is repeated `until` its result
 *   has that text
 * @typedef {object} Turn a request that offers tools
 * @property {string[]} tools their names
 * @property {string[]} results the result of each call so far, as JSON
 * @property {number} [step] the one that gave the latest result
 * @property {string} request all of it, as JSON
 */

/**
 * Each host has its own prefix, and its own way to join the parts of a name.
 * @param {string} offered
 * @param {string} tool `SERVER_TOOL`
 * @returns {boolean}
 */
export function isNameOf(offered, tool) {
  const plain = (name) => `_${name}`.replace(/[-_]+/g, "_");
  return plain(offered).endsWith(plain(tool));
}

/**
 * @param {Step[]} script it ends early at a tool that is not on offer
 * @param {(turn: Turn) => Promise<void>} [hold] the reply waits for it
 * @returns {Promise<Turn[]>} grows with each turn
 */
export async function serveModel(script, hold) {
  const turns = [];
  /** The step of each call. */
  const steps = [];
  const fullName = ({ namespace, name }) => (namespace ? `${namespace}__${name}` : name);

  async function nextCall(api, request) {
    const [tools, results] = [api.tools(request), api.results(request)];
    // Hosts ask for a chat's title and the like without tools.
    if (tools.length === 0) return undefined;
    turns.push({
      tools: tools.map(fullName),
      results: results.map((result) => JSON.stringify(result)),
      step: steps[results.length - 1],
      request: JSON.stringify(request),
    });
    const { step: last = -1, results: texts } = turns.at(-1);
    await hold?.(turns.at(-1));
    const until = script[last]?.until;
    const repeats = until !== undefined && !texts.at(-1).includes(until);
    if (repeats) await sleep(REPEAT_MS);
    steps[results.length] = repeats ? last : last + 1;
    const step = script[steps[results.length]];
    // Hosts stop a model that makes the very same call again and again.
    const args = { ...step?.args, ...(repeats && { attempt: results.length }) };
    const tool = step && tools.find((tool) => isNameOf(fullName(tool), step.tool));
    return tool && { ...tool, id: `call_${results.length}`, args };
  }

  const server = createServer(async (request, response) => {
    const api = APIS.find(({ path }) => path.test(request.url));
    if (!api) return response.writeHead(404).end();
    const events = api.reply(await nextCall(api, await json(request)));
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of events) {
      if (event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  const { hostname, port } = new URL(MODEL_URL);
  await once(server.listen(port, hostname).unref(), "listening");
  return turns;
}
