// The queries, the real catalogs that they are about, and a gateway to ask.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

/** @typedef {{ task: string, right: string[] }} Query */

/** @returns {{ tuning: Query[], heldOut: Query[] }} */
export function queries() {
  const lines = readFileSync(new URL("queries.tsv", import.meta.url), "utf8").split(/\r?\n/);
  const hashed = lines
    .filter((line) => line && !line.startsWith("#"))
    .map((line) => {
      const [task, tools] = line.split("\t");
      const hash = createHash("sha256").update(task).digest("hex");
      return { task, right: tools.split(" "), hash };
    });
  hashed.sort((a, b) => (a.hash < b.hash ? -1 : 1));
  const half = hashed.length >> 1;
  return { tuning: hashed.slice(0, half), heldOut: hashed.slice(half) };
}

/**
 * Launches a gateway with these servers and no others, and waits until it knows their tools.
 * @param {import("../lib/bench.mjs").Bench} bench
 * @param {import("../lib/subjects.mjs").Servers} servers
 * @param {object} keys added to every entry
 */
export async function serve(bench, servers, keys = {}) {
  const entries = Object.entries(servers).map(([id, entry]) => [id, { ...entry, ...keys }]);
  const mcpServers = { ...Object.fromEntries(entries), "geek-memo": { disabled: true } };
  const host = await bench.serve({ mcpServers, trunkline: { startupWaitMs: 110_000 } });
  const { tools } = await host.request("tools/list");
  const isTheirs = (/** @type {{ name: string }} */ { name }) => !name.startsWith("trunkline_");
  return { host, tools: tools.filter(isTheirs) };
}

/**
 * @param {import("../lib/host.mjs").Host} host
 * @param {string} query
 * @returns {Promise<string[]>} the names of the five best tools
 */
export async function topFive(host, query) {
  const call = { name: "trunkline_search", arguments: { query, limit: 5 } };
  const { structuredContent } = await host.request("tools/call", call);
  return structuredContent.tools.map((/** @type {{ name: string }} */ { name }) => name);
}
