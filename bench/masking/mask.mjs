// Has the real binary mask records, as `transcript export` does for a bug report.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const TIME = "2026-01-01T00:00:00.000000Z";
const HEADER = { time: TIME, type: "run", version: 1, run: "masking", part: 1, command: "serve" };

/**
 * @param {string} trunkline
 * @param {string} home a scratch folder
 * @param {unknown[]} values each becomes a result of a server
 * @param {object} env the configured variables
 * @returns {any[]} the values, masked
 */
export function mask(trunkline, home, values, env = {}) {
  const [config, run, report] = ["config.json", "run.jsonl", "report.jsonl"].map((name) =>
    join(home, name),
  );
  writeFileSync(config, JSON.stringify({ mcpServers: { s: { command: "none", env } } }));
  const records = values.map((result, id) => {
    return { time: TIME, type: "in", server: "s", msg: { jsonrpc: "2.0", id, result } };
  });
  writeFileSync(run, [HEADER, ...records].map((line) => `${JSON.stringify(line)}\n`).join(""));
  execFileSync(trunkline, ["transcript", "export", run, "-o", report], {
    cwd: home,
    env: { HOME: home, TRUNKLINE_HOME: home },
    stdio: "pipe",
  });
  const lines = readFileSync(report, "utf8").trimEnd().split("\n").slice(1);
  if (lines.length !== values.length) throw new Error("the export lost records");
  return lines.map((line) => JSON.parse(line).msg.result);
}
