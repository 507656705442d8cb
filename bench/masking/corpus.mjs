// Real source code and logs, gathered when the suite runs and split in two by a hash.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { packagesDir } from "../../tests/interop/lib/paths.mjs";

/** @typedef {"tuning" | "heldOut"} Half */
/** @typedef {{ group: string, text: () => string }} Source */

const LINES_PER_PIECE = 40;
const MAX_LINE_CHARS = 500;
const SYSTEM_LOGS = ["dpkg.log", "alternatives.log", "apt/term.log", "apt/history.log"];

const hash = (/** @type {string} */ text) => createHash("sha256").update(text).digest();

/**
 * The files of the installed packages. A package is one group, since it may ship a file twice.
 * @param {RegExp} extension
 * @returns {Source[]}
 */
function packageFiles(extension) {
  const entries = readdirSync(packagesDir, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile() && extension.test(entry.name));
  const paths = files.map((file) => join(file.parentPath, file.name)).sort();
  return paths.flatMap((path) => {
    const group = path.match(/.*(?:node_modules|site-packages)\/((?:@[^/]+\/)?[^/]+)\//)?.[1];
    const isOfNode = path.startsWith(join(packagesDir, "node/"));
    return group && !isOfNode ? [{ group, text: () => readFileSync(path, "utf8") }] : [];
  });
}

/**
 * The system's package logs, and the servers' stderr with their runtimes' debug output on.
 * @param {import("../lib/subjects.mjs").Servers} servers
 * @param {string} home
 * @returns {Source[]}
 */
function logs(servers, home) {
  const system = SYSTEM_LOGS.filter((name) => existsSync(`/var/log/${name}`)).map((name) => ({
    group: name,
    text: () => readFileSync(`/var/log/${name}`, "utf8"),
  }));
  const debug = { PATH: process.env.PATH, HOME: home, NODE_DEBUG: "esm", PYTHONVERBOSE: "1" };
  const stderr = Object.entries(servers).map(([group, { command, args, env }]) => {
    const options = { env: { ...debug, ...env }, input: "", timeout: 30_000, maxBuffer: 64e6 };
    return { group, text: () => spawnSync(command, args, options).stderr.toString() };
  });
  return [...system, ...stderr];
}

/**
 * Distinct pieces of whole lines. Minified lines are left out, as nobody reads them.
 * @param {Source[]} sources
 * @param {Half} half
 */
function pieces(sources, half) {
  const found = new Set();
  for (const { group, text } of sources) {
    if ((hash(group)[0] % 2 === 0) !== (half === "tuning")) continue;
    const lines = text().split("\n");
    const readable = lines.filter((line) => line.length <= MAX_LINE_CHARS);
    for (let at = 0; at < readable.length; at += LINES_PER_PIECE) {
      found.add(readable.slice(at, at + LINES_PER_PIECE).join("\n"));
    }
  }
  return [...found];
}

/**
 * @param {import("../lib/subjects.mjs").Servers} servers
 * @param {string} home a scratch folder
 * @param {Half} half
 * @returns {Record<string, string[]>} the pieces of each kind of text
 */
export function corpus(servers, home, half) {
  return {
    "JavaScript and TypeScript": pieces(packageFiles(/\.[cm]?[jt]s$/), half),
    Python: pieces(packageFiles(/\.py$/), half),
    Markdown: pieces(packageFiles(/\.md$/), half),
    Logs: pieces(logs(servers, home), half),
  };
}
