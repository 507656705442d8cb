// Runs inside a host's namespaces: reads a job, serves the model, runs the hosts, prints the outcome.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { TIMEOUT_MS } from "../../interop/lib/sandbox.mjs";
import { serveModel } from "./model.mjs";

/** Far longer than the gateway and its watchdog take to stop a stubborn server. */
const STOP_MS = 20_000;

/** @returns {string[]} the command line of each live process but this one and its parent */
function otherProcesses() {
  const commandLine = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
    } catch {
      return "";
    }
  };
  return readdirSync("/proc")
    .filter((name) => Number(name) > 1 && Number(name) !== process.pid)
    .map(commandLine)
    .filter(Boolean);
}

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "the network is not isolated");
assert.equal(process.ppid, 1, "the processes are not isolated");

let output = "";

/**
 * @param {import("./isolate.mjs").Launch} launch
 * @returns {Promise<number | null>} its exit code
 */
async function runHost({ command, cwd, env }) {
  const host = spawn(command[0], command.slice(1), {
    cwd,
    env,
    stdio: ["ignore", "pipe", "pipe"],
    timeout: TIMEOUT_MS,
    killSignal: "SIGKILL",
  });
  for (const stream of [host.stdout, host.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      output += text;
    });
  }
  const [code] = await once(host, "exit");
  return code;
}

const { launches, script } = await json(process.stdin);
const exits = [];
let letGoOn = () => {};

/** Holds a host after its first call, until the next has made its own and the one before has ended. */
async function overlap({ results }) {
  if (results.length !== 1) return;
  const [previous, next] = [exits.at(-2), launches[exits.length]];
  letGoOn();
  if (next) {
    const { promise: hasCalled, resolve } = Promise.withResolvers();
    letGoOn = resolve;
    exits.push(runHost(next));
    await Promise.race([hasCalled, exits.at(-1)]);
  }
  await previous;
}

const turns = await serveModel(script, overlap);
exits.push(runHost(launches[0]));
const codes = [];
for (const exit of exits) codes.push(await exit);

const deadline = Date.now() + STOP_MS;
do await sleep(50);
while (otherProcesses().length > 0 && Date.now() < deadline);

// A survivor may hold the host's pipes open. It ends with the namespace.
const outcome = { codes, output, turns, survivors: otherProcesses() };
process.stdout.write(JSON.stringify(outcome), () => process.exit());
