// Timing in paired rounds, which is where every ratio of call times comes from.

import { ratios } from "./figures.mjs";

/**
 * @typedef {import("./bench.mjs").Bench} Bench
 * @typedef {import("./subjects.mjs").Load} Load
 * @typedef {import("./subjects.mjs").Timing} Timing
 * @typedef {Pick<import("./subjects.mjs").Subject, "name" | "verify" | "time">[]} Launches of one set-up
 * @typedef {Record<keyof Timing, number[]>} Rounds
 * @typedef {{ rounds: number, turnMs: number, leadInMs?: number, warmUpMs?: number }} Effort
 */

/** Turns are short, so that those which are compared meet the machine at one speed. */
export const LATENCY = { rounds: 30, turnMs: 25 };

/**
 * Trunkline writes its transcript up to 100 ms late. Without an untimed lead-in of that length,
 * some of the work would fall outside its own turn, and inside the yardstick's. The warm-up fills
 * the transcripts' folder: until old files are removed, a virtual machine must fetch fresh memory for each write.
 */
export const THROUGHPUT = { rounds: 30, turnMs: 100, leadInMs: 100, warmUpMs: 2000 };

/**
 * Gives each set-up one turn a round, forwards and backwards by turns.
 * @param {Bench} bench
 * @param {Launches[]} setUps
 * @param {Load | Load[]} loads one for all, or one for each
 * @param {Effort} effort
 * @returns {Promise<Rounds[]>}
 */
export async function inRounds(bench, setUps, loads = {}, effort = LATENCY) {
  /** @type {Effort} */
  const { rounds, turnMs, leadInMs, warmUpMs } = bench.quick ? { rounds: 2, turnMs: 5 } : effort;
  const runs = [];
  for (const [at, launches] of setUps.entries()) {
    const load = Array.isArray(loads) ? loads[at] : loads;
    let leastBytes = 0;
    for (const subject of launches) {
      leastBytes = await subject.verify(load);
      await subject.time(load, warmUpMs ?? turnMs);
    }
    runs.push({ launches, load, leastBytes, timings: /** @type {Timing[]} */ ([]) });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { launches, load, leastBytes, timings } of round % 2 ? runs.toReversed() : runs) {
      const subject = launches[round % launches.length];
      if (leadInMs) await subject.time(load, leadInMs);
      const timing = await subject.time(load, turnMs);
      if (timing.replyBytes < leastBytes) throw new Error(`${subject.name} began to fail`);
      timings.push(timing);
    }
  }
  return runs.map(({ timings }) => ({
    p50: timings.map(({ p50 }) => p50),
    p99: timings.map(({ p99 }) => p99),
    perSecond: timings.map(({ perSecond }) => perSecond),
  }));
}

/**
 * The yardstick's own figures, and each of the others as multiples of them.
 * @param {Bench} bench
 * @param {Launches} yardstick
 * @param {Launches[]} others
 * @param {Load | Load[]} [loads]
 * @param {Effort} [effort]
 * @returns {Promise<{ base: Rounds, multiples: Rounds[] }>}
 */
export async function compare(bench, yardstick, others, loads, effort) {
  const [base, ...rest] = await inRounds(bench, [yardstick, ...others], loads, effort);
  const multiples = rest.map(({ p50, p99, perSecond }) => ({
    p50: ratios(p50, base.p50),
    p99: ratios(p99, base.p99),
    perSecond: ratios(perSecond, base.perSecond),
  }));
  return { base, multiples };
}
