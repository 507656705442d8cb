// The official conformance suite's client scenarios, against the real binary.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { interopDir, node, packagesDir, script, trunkline } from "./lib/paths.mjs";
import { Sandbox, TIMEOUT_MS } from "./lib/sandbox.mjs";

const SUITE = "@modelcontextprotocol/conformance";

/**
 * @param {string} revision
 * @returns {string[]} the client scenarios that the suite requires for it
 */
function required(revision) {
  const file = join(packagesDir, "node_modules", SUITE, "requirements", `${revision}.yaml`);
  const [, section] = readFileSync(file, "utf8").match(/^client:\n(.*?)^\w/ms);
  return [...section.matchAll(/^ {2}- (\S+)/gm)].map(([, name]) => name);
}

for (const [revision, count] of [
  ["2025-11-25", 18],
  ["2026-07-28", 32],
]) {
  test(`the ${count} scenarios that ${revision} requires pass with no warning`, async () => {
    const scenarios = required(revision);
    assert.equal(scenarios.length, count);
    // The suite gives its command to a shell, so the paths go by way of variables.
    const env = {
      HOST_NODE: node(),
      HOST_SCRIPT: join(interopDir, "conformance-host.mjs"),
      HOST_SCENARIOS: scenarios.join(),
      HOST_REVISION: revision,
      TRUNKLINE_BIN: trunkline,
    };
    const args = [
      `--import=${pathToFileURL(join(interopDir, "lib/loopback.mjs"))}`,
      script(SUITE),
      "client",
      '--command="$HOST_NODE" "$HOST_SCRIPT"',
      `--requirements=${revision}`,
      `--timeout=${TIMEOUT_MS}`,
      "--verbose",
    ];
    const { code, stdout, stderr } = await new Sandbox().run(node(), args, { env });
    const notPassed = scenarios.filter((name) => !stdout.includes(`✓ ${name}: `));
    assert.deepEqual(notPassed, [], stdout + stderr);
    assert.equal(code, 0, stdout + stderr);
  });
}
