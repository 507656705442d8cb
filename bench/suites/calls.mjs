import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { barChart } from "../lib/chart.mjs";
import { atMost, rounded, size, time, times } from "../lib/figures.mjs";
import { peakBytes } from "../lib/processes.mjs";
import { compare, everyRoute, RELAY, Subject, TRUNKLINE } from "../lib/subjects.mjs";

export const title = "The cost of a call";

/**
 * A gateway that is too busy to record everything says so in its transcript.
 * @param {Subject} gateway
 */
async function filesWithGaps({ host, env }) {
  await host.close();
  const folder = join(env.TRUNKLINE_HOME ?? "", "transcripts");
  const files = readdirSync(folder).filter((file) => file.endsWith(".jsonl"));
  if (!files.length) throw new Error("the gateway wrote no transcript");
  return files.filter((file) => readFileSync(join(folder, file)).includes('"type":"gap"')).length;
}

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @returns {Promise<import("../lib/figures.mjs").Result>}
 */
export async function run(bench) {
  const routes = everyRoute(bench);
  const subjects = await Subject.startAll(bench, routes);
  const effort = { rounds: 5, milliseconds: 500 };
  const small = await compare(bench, subjects, {}, effort);
  const large = await compare(bench, subjects, { bytes: 1e6 }, effort);
  const busy = await compare(bench, subjects, { inFlight: 32 }, effort);
  const names = routes.map(({ name }) => name);
  const p50 = small.map((timing) => timing.p50);
  const p99 = small.map((timing) => timing.p99);
  const megabyte = large.map((timing) => timing.p50);
  const perSecond = busy.map((timing) => timing.perSecond);
  const memory = subjects.map(({ pid }) => peakBytes(pid));

  const [relay, ours] = [routes.indexOf(RELAY), routes.indexOf(TRUNKLINE)];
  const ratio = (/** @type {number[]} */ figures, row = ours) => figures[row] / figures[relay];
  return {
    method:
      "One server with one tool. A small call returns 100 bytes of text. In brackets is the multiple of the relay's " +
      "figure. Memory is the peak resident size of the process in the middle, over the whole suite.",
    headers: [
      "Route",
      "Small call, median",
      "Small call, p99",
      "1 MB result",
      "Calls a second, 32 in flight",
      "Memory",
    ],
    rows: names.map((name, row) => [
      name,
      ...[p50, p99, megabyte].map(
        (figures) => `${time(figures[row])} (${times(ratio(figures, row))})`,
      ),
      `${rounded(perSecond[row])} (${times(ratio(perSecond, row))})`,
      row < relay ? "" : size(memory[row]),
    ]),
    targets: [
      atMost("Median against the relay's", ratio(p50), 1.25),
      atMost("p99 against the relay's", ratio(p99), 2.5),
      atMost("1 MB result against the relay's", ratio(megabyte), 3),
      {
        what: "Calls a second against the relay's: at least 0.4×",
        got: times(ratio(perSecond)),
        met: ratio(perSecond) >= 0.4,
      },
      atMost("Memory", memory[ours], 20e6, size),
      atMost("Transcript files with a gap", await filesWithGaps(subjects[ours]), 0, rounded),
    ],
    chart: barChart(names, [
      { title: "Small call", note: "median; shorter is better", values: p50, format: time },
      { title: "1 MB result", note: "median; shorter is better", values: megabyte, format: time },
      {
        title: "Calls a second",
        note: "32 in flight; longer is better",
        values: perSecond,
        format: rounded,
      },
    ]),
  };
}
