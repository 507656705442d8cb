// The host's side of one connection, a request at a time.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const PATIENCE_MS = 120_000;
const CLOSE_PATIENCE_MS = 10_000;
const IDENTITY = { name: "trunkline-benchmarks", version: "1" };
const MODERN_META = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientInfo": IDENTITY,
  "io.modelcontextprotocol/clientCapabilities": {},
};

/** @typedef {"legacy" | "modern"} Era */

export class Host {
  #child;
  #lines;
  #closed;
  #stderr = "";
  #nextId = 1;

  /**
   * @param {import("./subjects.mjs").Launch} launch
   * @param {Era} era
   */
  constructor({ command: [program, ...args], env, cwd }, era = "legacy") {
    this.era = era;
    this.#child = spawn(program, args, { env, cwd, detached: true });
    this.pid = this.#child.pid ?? 0;
    this.#closed = new Promise((resolve) => this.#child.on("close", resolve));
    this.#child.on("error", (error) => (this.#stderr += error.message));
    this.#child.stderr.on("data", (text) => (this.#stderr = (this.#stderr + text).slice(-2000)));
    // A broken pipe shows up as the end of the output, with better evidence.
    this.#child.stdin.on("error", () => {});
    this.#lines = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
  }

  async greet() {
    if (this.era === "modern") return;
    await this.request("initialize", {
      protocolVersion: "2025-11-25",
      capabilities: {},
      clientInfo: IDENTITY,
    });
    this.writeLine(JSON.stringify({ jsonrpc: "2.0", method: "notifications/initialized" }));
  }

  /**
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>} the result; an error or a failed tool call throws
   */
  async request(method, params = {}) {
    const id = this.#nextId++;
    this.writeLine(JSON.stringify({ jsonrpc: "2.0", id, method, params: this.inEra(params) }));
    for (;;) {
      const message = JSON.parse(await this.readLine());
      if (message.method) continue;
      if (message.id === id && message.result && !message.result.isError) return message.result;
      throw new Error(`${method} failed: ${JSON.stringify(message).slice(0, 500)}`);
    }
  }

  /** @returns {Promise<string[]>} */
  async toolNames() {
    const names = [];
    let cursor;
    do {
      const page = await this.request("tools/list", { cursor });
      for (const tool of page.tools) names.push(tool.name);
      cursor = page.nextCursor;
    } while (cursor);
    return names;
  }

  /** @param {object} params */
  inEra(params) {
    return this.era === "modern" ? { ...params, _meta: MODERN_META } : params;
  }

  /** @param {string} line */
  writeLine(line) {
    this.#child.stdin.write(`${line}\n`);
  }

  /** @returns {Promise<string>} */
  async readLine() {
    const timer = setTimeout(() => this.#kill(), PATIENCE_MS);
    const { value, done } = await this.#lines.next();
    clearTimeout(timer);
    if (!done) return value;
    await this.close();
    throw new Error(`${this.#child.spawnargs.join(" ")} ended or hung:\n${this.#stderr}`);
  }

  async close() {
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#kill(), CLOSE_PATIENCE_MS);
    await this.#closed;
    clearTimeout(timer);
  }

  #kill() {
    this.#child.stderr.destroy();
    try {
      if (this.pid) process.kill(-this.pid, "SIGKILL");
    } catch {
      // The group is gone already.
    }
  }
}
