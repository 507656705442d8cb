#!/usr/bin/env node
// Installs the pinned real servers and clients, and runs the interop tests against the gateway.
//
//   node tests/interop/run.mjs [TOPIC…]    TOPIC.test.mjs; by default all of them
//   node tests/interop/run.mjs --install-only
//
//   TRUNKLINE_BIN        the binary to test; by default a release build is made
//   TRUNKLINE_PACKAGES   where the packages go; by default target/interop

import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";

import { install } from "./lib/install.mjs";
import { interopDir, node, projectDir, searchPath } from "./lib/paths.mjs";

/**
 * Exits if the program fails.
 * @param {string} program
 * @param {string[]} args
 * @returns {void}
 */
function run(program, args) {
  const env = { ...process.env, PATH: searchPath() };
  const { status, error } = spawnSync(program, args, { cwd: projectDir, env, stdio: "inherit" });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

const SUFFIX = ".test.mjs";
const known = readdirSync(interopDir)
  .filter((name) => name.endsWith(SUFFIX))
  .map((name) => name.slice(0, -SUFFIX.length));
const { values, positionals } = parseArgs({
  options: { "install-only": { type: "boolean" } },
  allowPositionals: true,
});
const topics = positionals.length > 0 ? positionals : known;
const unknown = topics.find((topic) => !known.includes(topic));
if (unknown) {
  console.error(`There is no topic "${unknown}". The topics are: ${known.join(", ")}`);
  process.exit(2);
}

install();
if (values["install-only"]) process.exit(0);
if (!process.env.TRUNKLINE_BIN) run("cargo", ["build", "--release", "--locked"]);
// One file at a time, since each starts several real servers.
const options = ["--test-concurrency=1", "--test-reporter=spec", "--test-timeout=600000"];
run(node(), ["--test", ...options, ...topics.map((topic) => join(interopDir, topic + SUFFIX))]);
