#!/usr/bin/env node
// Starts the program from this platform's package, and ends the way that it ends.

import { spawn } from "node:child_process";
import { writeSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";

const require = createRequire(import.meta.url);
const isWindows = process.platform === "win32";
// Windows on Arm runs x64 programs.
const cpu = isWindows && process.arch === "arm64" ? "x64" : process.arch;
const platformPackage = `trunkline-${process.platform}-${cpu}`;

/** @type {(cause: string, hint: string) => never} */
function fail(cause, hint) {
  writeSync(2, `error: ${cause}\nhint: ${hint}\n`);
  process.exit(1);
}

/** @returns {string} */
function findProgram() {
  const wanted = require("./package.json").optionalDependencies[platformPackage];
  const fromSource = "build it from its source with `cargo install --locked --path .`";
  if (!wanted) {
    fail(`Trunkline has no package for ${process.platform} on ${cpu}`, fromSource);
  }
  let program;
  try {
    program = require.resolve(`${platformPackage}/trunkline${isWindows ? ".exe" : ""}`);
  } catch {
    const musl = process.platform === "linux" ? `. Without glibc, as on Alpine, ${fromSource}` : "";
    fail(
      `the package ${platformPackage}, which has the program for this computer, is not installed`,
      `install trunkline again without --omit=optional; from files, name both .tgz files${musl}`,
    );
  }
  const found = require(`${platformPackage}/package.json`).version;
  if (found !== wanted) {
    fail(`${platformPackage} is version ${found}, not ${wanted}`, "install both packages again");
  }
  return program;
}

const program = findProgram();
const signals = isWindows
  ? ["SIGINT", "SIGBREAK"]
  : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"];
for (const signal of signals) {
  // A Windows console signals the program too, and `kill` there would cut its shutdown short.
  process.on(signal, () => isWindows || child.kill(signal));
}

// The program gets our own descriptors, so no byte passes through Node.js.
const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) =>
  fail(`cannot start ${program}: ${error.code}`, `install ${platformPackage} again`),
);
child.on("exit", (code, signal) => {
  // A shell's code for the signal remains if Node.js ignores it, as it does SIGPIPE.
  process.exitCode = code ?? 128 + constants.signals[signal];
  // SIGUSR1 would open Node.js's debugger.
  if (signal && signal !== "SIGUSR1") {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});
