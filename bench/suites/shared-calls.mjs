import { atMost, median, spread, time, times } from "../lib/figures.mjs";
import { ownServers } from "../lib/processes.mjs";
import { compare, RELAY, SHARED, SMALL_BYTES, Subject, TRUNKLINE } from "../lib/subjects.mjs";

export const title = "The cost of a shared call";

const ROUTES = [RELAY, TRUNKLINE, SHARED];
const [UNSHARED_ROW, SHARED_ROW] = [ROUTES.indexOf(TRUNKLINE), ROUTES.indexOf(SHARED)];
/** Rounds are short, so that those which are compared meet the machine at one speed. */
const EFFORT = { rounds: 41, milliseconds: 60 };
/** For Node.js to compile the server's hot code. */
const WARM_UP_MS = 2000;

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @param {Subject[]} subjects one for each of the routes
 * @param {import("../lib/subjects.mjs").Load} load
 */
async function againstRelay(bench, subjects, load) {
  if (ownServers(subjects[SHARED_ROW].pid).length) throw new Error("the server is not shared");
  if (!bench.quick) for (const subject of subjects) await subject.time(load, WARM_UP_MS);
  const timings = await compare(bench, subjects, load, EFFORT);
  const relay = timings[ROUTES.indexOf(RELAY)].rounds;
  return timings.map(({ p50, rounds }) => ({
    p50,
    ratios: rounds.map((timing, round) => timing.p50 / relay[round].p50),
  }));
}

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @returns {Promise<import("../lib/figures.mjs").Result>}
 */
export async function run(bench) {
  const echo = await againstRelay(bench, await Subject.startAll(bench, ROUTES), {});

  const { everything } = await bench.realServers();
  const subjects = [];
  for (const route of ROUTES) {
    const wanted = { pattern: /echo$/, count: 1 };
    subjects.push(await Subject.startWith(bench, route, { everything }, wanted));
  }
  const message = "x".repeat(SMALL_BYTES);
  const real = await againstRelay(bench, subjects, { arguments: { message } });

  return {
    method:
      "The median small call to the echo server, and to the real server-everything's `echo`. The broker runs on the " +
      `same core. Each of ${echo[0].ratios.length} short rounds is divided by the relay's round beside it; ` +
      "the multiple is their median, with the range. The targets are for the echo server, which is the harder case.",
    headers: [
      "Route",
      "Echo server",
      "Against the relay",
      "server-everything",
      "Against the relay",
    ],
    rows: ROUTES.map((route, row) => [
      route.name,
      ...[echo[row], real[row]].flatMap(({ p50, ratios }) => [
        time(p50),
        route === RELAY ? "" : spread(ratios, times),
      ]),
    ]),
    targets: [
      atMost("Shared, against the relay", median(echo[SHARED_ROW].ratios), 2.5),
      atMost("Unshared, against the relay", median(echo[UNSHARED_ROW].ratios), 1.25),
    ],
  };
}
