// What is measured: each way of reaching a server, launched behind the rig's stopwatch.

import { setTimeout as sleep } from "node:timers/promises";

import { median } from "./figures.mjs";
import { lastCore } from "./processes.mjs";

/**
 * @typedef {import("./bench.mjs").Bench} Bench
 * @typedef {{ command: string, args: string[], [key: string]: unknown }} Entry
 * @typedef {Record<string, Entry>} Servers
 * @typedef {{ command: string[], env: NodeJS.ProcessEnv }} Launch
 * @typedef {{ name: string, launch: (bench: Bench, servers: Servers) => Launch }} Route
 * @typedef {{ bytes?: number, shape?: "text" | "structured", inFlight?: number }} Load
 * @typedef {{ p50: number, p99: number, perSecond: number }} Timing in microseconds
 */

/** @param {Servers} servers */
const soleCommand = (servers) =>
  Object.values(servers).flatMap(({ command, args }) => [command, ...args]);

/** @type {Route} */
export const DIRECT = {
  name: "Direct",
  launch: (_, servers) => ({ command: soleCommand(servers), env: process.env }),
};

/** @type {Route} */
export const RELAY = {
  name: "Byte relay",
  launch: (bench, servers) => ({
    command: [bench.rig, "relay", ...soleCommand(servers)],
    env: process.env,
  }),
};

/** @type {Route} */
export const TRUNKLINE = {
  name: "Trunkline",
  launch: (bench, mcpServers) => bench.gateway({ mcpServers }),
};

/** @type {Route} */
export const UNRECORDED = {
  name: "Trunkline, no transcript",
  launch: (bench, mcpServers) =>
    bench.gateway({ mcpServers, trunkline: { transcript: { enabled: false } } }),
};

/** @param {Bench} bench */
export const everyRoute = (bench) => [DIRECT, RELAY, TRUNKLINE, UNRECORDED, ...bench.peers];

export class Subject {
  /**
   * @param {string} name
   * @param {import("./host.mjs").Host} host
   * @param {number} pid of the subject itself, not of the rig in front of it
   * @param {string} tool
   * @param {NodeJS.ProcessEnv} env
   */
  constructor(name, host, pid, tool, env) {
    this.env = env;
    this.name = name;
    this.host = host;
    this.pid = pid;
    this.tool = tool;
  }

  /**
   * Launches a route to echo servers, and waits until it lists all their tools.
   * @param {Bench} bench
   * @param {Route} route
   * @param {{ servers?: number, tools?: number, stdio?: "pipes" | "sockets",
   *   hostEra?: import("./host.mjs").Era, serverEra?: import("./host.mjs").Era }} shape
   */
  static async start(
    bench,
    route,
    { servers = 1, tools = 1, stdio = "pipes", hostEra, serverEra } = {},
  ) {
    const { command, env } = route.launch(bench, bench.echoes(servers, { tools, era: serverEra }));
    const pinned = ["taskset", "--cpu-list", lastCore(), bench.rig, "drive", stdio, ...command];
    const host = bench.host({ command: pinned, env }, hostEra);
    const pid = Number(await host.readLine());
    await host.greet();
    for (let attempt = 0; attempt < 100; attempt++) {
      const names = (await host.toolNames()).filter((name) => /tool_\d+$/.test(name)).sort();
      if (names.length === servers * tools)
        return new Subject(route.name, host, pid, names[names.length - 1], env);
      await sleep(200);
    }
    throw new Error(`${route.name} never listed all ${servers * tools} tools`);
  }

  /**
   * @param {Bench} bench
   * @param {Route[]} routes
   * @param {Parameters<typeof Subject.start>[2]} [shape]
   */
  static async startAll(bench, routes, shape) {
    const subjects = [];
    for (const route of routes) subjects.push(await Subject.start(bench, route, shape));
    return subjects;
  }

  /** @param {Load} load */
  params({ bytes = 100, shape = "text" }) {
    return { name: this.tool, arguments: { bytes, shape } };
  }

  /**
   * @param {Load} load
   * @param {number} milliseconds
   * @returns {Promise<Timing & { replyBytes: number }>}
   */
  async time(load, milliseconds) {
    const params = JSON.stringify(this.host.inEra(this.params(load)));
    this.host.writeLine(`time ${Math.ceil(milliseconds)} ${load.inFlight ?? 1} ${params}`);
    return JSON.parse(await this.host.readLine());
  }

  /**
   * Checks that a call brings back the whole payload, so that no error is timed as a fast reply.
   * @param {Load} load
   * @returns {Promise<number>} the least size of a right reply
   */
  async verify(load) {
    const params = this.params(load);
    const result = await this.host.request("tools/call", params);
    const payload =
      params.arguments.shape === "text" ? result.content[0].text : result.structuredContent.rows;
    const bytes = Buffer.byteLength(JSON.stringify(payload));
    if (bytes < params.arguments.bytes)
      throw new Error(`${this.name} returned only ${bytes} bytes`);
    return bytes;
  }
}

/**
 * Times the subjects in turn, round after round, so that a drift of the machine touches all alike.
 * @param {Bench} bench
 * @param {Subject[]} subjects
 * @param {Load} load
 * @param {{ rounds?: number, milliseconds?: number }} effort
 * @returns {Promise<Timing[]>} each subject's median over the rounds
 */
export async function compare(bench, subjects, load = {}, { rounds = 5, milliseconds = 200 } = {}) {
  if (bench.quick) [rounds, milliseconds] = [1, 10];
  const runs = [];
  for (const subject of subjects) {
    const leastBytes = await subject.verify(load);
    // This warms it up, unless one call is so slow that the check above has done that.
    if ((load.bytes ?? 0) < 1e6) await subject.time(load, milliseconds / 2);
    runs.push({ subject, leastBytes, timings: /** @type {Timing[]} */ ([]) });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { subject, leastBytes, timings } of round % 2 ? runs.toReversed() : runs) {
      const timing = await subject.time(load, milliseconds);
      if (timing.replyBytes < leastBytes) throw new Error(`${subject.name} began to fail`);
      timings.push(timing);
    }
  }
  return runs.map(({ timings }) => ({
    p50: median(timings.map(({ p50 }) => p50)),
    p99: median(timings.map(({ p99 }) => p99)),
    perSecond: median(timings.map(({ perSecond }) => perSecond)),
  }));
}
