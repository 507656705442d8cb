// The launcher, with a shell script as the program. Run with `node --test`, on Linux or macOS.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

const platformPackage = `trunkline-${process.platform}-${process.arch}`;
const scratch = mkdtempSync(join(tmpdir(), "trunkline launcher "));
after(() => rmSync(scratch, { recursive: true }));

/** Lays the packages out as npm does, and returns the launcher's path. */
function install(script, { version = "1.0.0", mode = 0o755, offered = platformPackage } = {}) {
  const modules = join(mkdtempSync(join(scratch, "project-")), "node_modules");
  const addPackage = (name, manifest) => {
    mkdirSync(join(modules, name), { recursive: true });
    writeFileSync(join(modules, name, "package.json"), JSON.stringify(manifest));
  };
  if (script) {
    addPackage(platformPackage, { version });
    writeFileSync(join(modules, platformPackage, "trunkline"), `#!/bin/sh\n${script}\n`, { mode });
  }
  addPackage("trunkline", { optionalDependencies: { [offered]: "1.0.0" } });
  const launcher = join(modules, "trunkline/launcher.mjs");
  copyFileSync(new URL("launcher.mjs", import.meta.url), launcher);
  return launcher;
}

const run = (launcher, args = [], input = "") =>
  spawnSync(process.execPath, [launcher, ...args], { input, encoding: "latin1" });

test("arguments, bytes and the exit code pass unchanged", () => {
  const args = ["a b", "", "$HOME;*", "--version"];
  const input = "\xff\0\r\n".repeat(100_000);
  const done = run(install('printf "[%s]" "$@" >&2; cat; exit 7'), args, input);
  assert.equal(done.stderr, "[a b][][$HOME;*][--version]");
  assert.ok(done.stdout === input);
  assert.equal(done.status, 7);
});

for (const name of ["INT", "TERM", "HUP", "QUIT", "USR1", "USR2"]) {
  test(`SIG${name} reaches the program, which decides how to end`, async () => {
    const script = `trap 'exit 42' ${name}; echo ready; while kill -0 $PPID; do sleep 0.05; done`;
    const launcher = spawn(process.execPath, [install(script)]);
    await once(launcher.stdout, "data");
    launcher.kill(`SIG${name}`);
    assert.deepEqual(await once(launcher, "exit"), [42, null]);
  });
}

test("a signal that ends the program ends the launcher", () => {
  for (const name of ["TERM", "INT", "KILL"]) {
    assert.equal(run(install(`kill -${name} $$`)).signal, `SIG${name}`);
  }
  assert.equal(run(install("kill -PIPE $$")).status, 141);
});

test("a program that is missing or unfit is explained, on stderr alone", () => {
  for (const [launcher, message] of [
    [install(null), `${platformPackage}, which has the program for this computer, is not`],
    [install(null, { offered: "trunkline-other" }), `no package for ${process.platform}`],
    [install("exit 0", { version: "0.9.0" }), "is version 0.9.0, not 1.0.0"],
    [install("exit 0", { mode: 0o644 }), "EACCES"],
  ]) {
    const done = run(launcher);
    assert.deepEqual([done.status, done.stdout], [1, ""]);
    assert.match(done.stderr, /^error: .*\nhint: .*\n$/);
    assert.ok(done.stderr.includes(message), done.stderr);
  }
});
