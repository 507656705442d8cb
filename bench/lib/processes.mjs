// What Linux knows about a running process.

import { readdirSync, readFileSync } from "node:fs";

/**
 * @param {string} task a folder under /proc
 * @param {string} name
 */
function statusField(task, name) {
  const found = readFileSync(`/proc/${task}/status`, "utf8").match(
    new RegExp(`^${name}:\\s+(.*)$`, "m"),
  );
  if (!found) throw new Error(`process ${task} has no ${name}; it may have exited`);
  return found[1];
}

/** @param {number} pid */
export const residentBytes = (pid) => parseInt(statusField(`${pid}`, "VmRSS"), 10) * 1024;

/** @param {number} pid */
export const peakBytes = (pid) => parseInt(statusField(`${pid}`, "VmHWM"), 10) * 1024;

/** The last core that we may use. */
export const lastCore = () => statusField("self", "Cpus_allowed_list").split(/[,-]/).at(-1) ?? "0";

/** @param {number} pid */
const threads = (pid) => readdirSync(`/proc/${pid}/task`);

/**
 * How often each thread has gone to sleep so far, by thread id.
 * @param {number} pid
 * @returns {Map<string, number>}
 */
export function sleepsByThread(pid) {
  const sleeps = (/** @type {string} */ thread) =>
    statusField(`${pid}/task/${thread}`, "voluntary_ctxt_switches");
  return new Map(threads(pid).map((thread) => [thread, Number(sleeps(thread))]));
}

/**
 * @param {number} pid
 * @returns {{ pid: number, words: string[] }[]}
 */
export function children(pid) {
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => {
      try {
        if (Number(statusField(name, "PPid")) !== pid) return [];
        return [
          { pid: Number(name), words: readFileSync(`/proc/${name}/cmdline`, "utf8").split("\0") },
        ];
      } catch {
        return []; // It exited while we looked.
      }
    });
}
