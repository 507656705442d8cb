// Two runs of real hosts use a shared server at once, and the second goes on after the first.
// opencode and Copilot CLI send SIGTERM to all their descendants as they exit.

import assert from "node:assert/strict";
import { test } from "node:test";

import { GATEWAY, HOSTS } from "./lib/hosts.mjs";
import { User } from "./lib/user.mjs";

const names = process.env.TRUNKLINE_HOSTS.split(" ");
const WHOAMI = { tool: "slow_whoami" };

/** Only these two offer the same protocol version and, but for roots, the same capabilities. */
const ALIKE = ["opencode", "gemini"];

/**
 * @param {string[]} pair the hosts' names
 * @returns {Promise<string[]>} the server's process id at each call: the first host's, the
 *   second's, the first's again, and the second's after the first has ended
 */
async function processesSeen(pair) {
  const user = new User(HOSTS[pair[0]]);
  const config = { trunkline: { shareLingerMs: 0 } };
  user.write("home/.config/trunkline/config.json", JSON.stringify(config));
  for (const name of new Set(pair)) {
    const host = HOSTS[name];
    user.writeFilesOf(host, { slow: user.servers.slow });
    if (host.setUp) await user.runHosts([{ host, project: "old", args: host.setUp }], []);
    await user.trunkline(["install", name, "--import", "--yes"]);
  }
  // Cline's entry does not name the token, and a shared server gets only what is declared.
  const token = pair[0] === "cline" ? [`env.SLOW_API_TOKEN=\${SLOW_API_TOKEN}`] : [];
  await user.trunkline(["set", "slow", "share=user", ...token]);

  const runs = pair.map((name, index) => {
    const host = HOSTS[name];
    return { host, project: `project-${index}`, args: host.args([GATEWAY]) };
  });
  const { turns, output, survivors } = await user.runHosts(runs, [WHOAMI, WHOAMI]);
  const results = turns.flatMap(({ results }) => results.at(-1) ?? []);
  assert.equal(results.length, 4, output);
  for (const result of results) {
    assert.ok(result.includes("client=trunkline;"), result);
    assert.ok(result.includes(`folder=${user.path("home")};`), result);
  }
  assert.deepEqual(survivors, []);
  return results.map((result) => result.match(/pid=(\d+);/)[1]);
}

const pairs = names.map((name) => [name, name]);
if (ALIKE.every((name) => names.includes(name))) pairs.push(ALIKE);
for (const pair of pairs) {
  test(`${pair.join(" and ")} share one process, which outlives the first`, async () => {
    const seen = await processesSeen(pair);
    assert.deepEqual(seen, Array(4).fill(seen[0]));
  });
}

const unlike = names.find((name) => name !== names[0] && !ALIKE.includes(name));
if (unlike) {
  test(`${names[0]} and ${unlike} offer different things, and get a process each`, async () => {
    const [first, second, ...later] = await processesSeen([names[0], unlike]);
    assert.notEqual(first, second);
    assert.deepEqual(later, [first, second]);
  });
}
