// A scratch folder that simulates a user's machine.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { searchPath, trunkline } from "./paths.mjs";

/** How long anything may take. It is long so that a loaded machine passes. */
export const TIMEOUT_MS = 90_000;

const folders = [];
process.on("exit", () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

/** `home` is HOME, `trunkline` is TRUNKLINE_HOME and `work` is the working directory. */
export class Sandbox {
  constructor() {
    this.root = realpathSync(mkdtempSync(join(tmpdir(), "trunkline-")));
    folders.push(this.root);
    for (const name of ["home", "trunkline", "work"]) mkdirSync(this.path(name));
    this.env = {
      PATH: searchPath(),
      HOME: this.path("home"),
      USERPROFILE: this.path("home"),
      TRUNKLINE_HOME: this.path("trunkline"),
      TRUNKLINE_KEYCHAIN: "off",
      SHELL: "/bin/sh",
    };
    /** The entry that a host would have for the gateway. */
    this.gateway = { command: trunkline, args: ["serve"] };
  }

  path(...parts) {
    return join(this.root, ...parts);
  }

  /** Replaces a file in one step, and returns its path. */
  write(relative, contents) {
    const path = this.path(relative);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.draft`, contents);
    renameSync(`${path}.draft`, path);
    return path;
  }

  configure(mcpServers, settings = {}) {
    const config = { mcpServers, trunkline: { startupWaitMs: TIMEOUT_MS, ...settings } };
    this.write("trunkline/config.json", JSON.stringify(config, null, 2));
  }

  /** Runs a program to its end, and gives `{code, stdout, stderr}`. */
  async run(program, args, { input = "", env = {} } = {}) {
    const options = { cwd: this.path("work"), env: { ...this.env, ...env }, timeout: TIMEOUT_MS };
    const child = spawn(program, args, options);
    // A program may exit without reading its input.
    child.stdin.on("error", () => {}).end(input);
    const outcome = [text(child.stdout), text(child.stderr), once(child, "close")];
    const [stdout, stderr, [code]] = await Promise.all(outcome);
    return { code, stdout, stderr };
  }

  /** Runs a command of ours, and asserts its exit code. */
  async trunkline(args, { code = 0, ...options } = {}) {
    const ran = await this.run(trunkline, args, options);
    assert.equal(ran.code, code, `trunkline ${args.join(" ")}\n${ran.stdout}\n${ran.stderr}`);
    return ran;
  }
}

/** Tries until `attempt` gives something truthy, and returns that. */
export async function waitFor(what, attempt) {
  const deadline = Date.now() + TIMEOUT_MS;
  for (;;) {
    const found = await attempt();
    if (found) return found;
    assert.ok(Date.now() < deadline, `timed out waiting for ${what}`);
    await sleep(25);
  }
}
