// Runs a host where it cannot call home: in network and process namespaces of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { node } from "../../interop/lib/paths.mjs";

const NAMESPACES = ["--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"];
// The shell stays as process 1, because Node.js would not reap orphans.
const INIT = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && "$@"; exit';

/**
 * @typedef {object} Launch
 * @property {string[]} command
 * @property {string} cwd
 * @property {Record<string, string>} env the host's whole environment
 *
 * @typedef {object} Job
 * @property {Launch[]} launches each makes its first call while the one before it runs, and its
 *   others after that one has ended
 * @property {import("./model.mjs").Step[]} script for each of them
 *
 * @typedef {object} Outcome
 * @property {(number | null)[]} codes
 * @property {string} output the hosts' stdout and stderr
 * @property {import("./model.mjs").Turn[]} turns
 * @property {string[]} survivors the command lines of what did not end after the host
 */

/**
 * @param {Job} job
 * @returns {Promise<Outcome>}
 */
export async function runIsolated(job) {
  const supervisor = [node(), join(import.meta.dirname, "supervisor.mjs")];
  const child = spawn("unshare", [...NAMESPACES, "sh", "-c", INIT, "init", ...supervisor], {
    env: { PATH: process.env.PATH },
  });
  child.stdin.on("error", () => {}).end(JSON.stringify(job));
  const ended = [text(child.stdout), text(child.stderr), once(child, "close")];
  const [stdout, stderr, [code]] = await Promise.all(ended);
  assert.equal(code, 0, `A host runs only in namespaces of its own, and that failed:\n${stderr}`);
  return JSON.parse(stdout);
}
