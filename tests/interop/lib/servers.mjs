// Config entries for the pinned real servers.

import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";

import { interopDir, node, python, script } from "./paths.mjs";

/** @typedef {{command: string, args: string[], env?: Record<string, string>}} Entry */

/**
 * @param {string} scratch where they keep their data: `files/`, `repository/` and `memory.jsonl`
 * @param {typeof byNode} [fromNpm] how the npm packages are launched
 * @returns {Record<string, Entry>} everything, memory, filesystem, thinking, playwright, gitlab,
 *   time and git
 */
export function realServers(scratch, fromNpm = byNode) {
  const [files, repository] = [join(scratch, "files"), join(scratch, "repository")];
  mkdirSync(files, { recursive: true });
  spawnSync("git", ["init", "--quiet", repository]);
  return {
    everything: fromNpm("@modelcontextprotocol/server-everything", ["stdio"]),
    memory: {
      ...fromNpm("@modelcontextprotocol/server-memory"),
      env: { MEMORY_FILE_PATH: join(scratch, "memory.jsonl") },
    },
    filesystem: fromNpm("@modelcontextprotocol/server-filesystem", [files]),
    thinking: fromNpm("@modelcontextprotocol/server-sequential-thinking"),
    playwright: fromNpm("@playwright/mcp", ["--headless"]),
    // It is only ever listed, so nothing connects to this address.
    gitlab: {
      ...fromNpm("@zereight/mcp-gitlab"),
      env: {
        GITLAB_PERSONAL_ACCESS_TOKEN: "not-a-real-token",
        GITLAB_API_URL: "http://127.0.0.1:9/api/v4",
        GITLAB_DISABLE_VERSION_CHECK: "true",
      },
    },
    time: { command: python, args: ["-m", "mcp_server_time", "--local-timezone", "UTC"] },
    git: { command: python, args: ["-m", "mcp_server_git", "--repository", repository] },
  };
}

/**
 * @param {string} name
 * @param {string[]} args
 * @returns {Entry}
 */
function byNode(name, args = []) {
  return { command: node(), args: [script(name), ...args] };
}

/**
 * @param {"legacy" | "modern"} era
 * @returns {Entry} a small server on the official SDK that speaks this era alone
 */
export function sdkServer(era) {
  return { command: node(), args: [join(interopDir, "servers", `${era}-sdk.mjs`)] };
}
