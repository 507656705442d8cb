import { rounded } from "../lib/figures.mjs";
import { compare, everyRoute, Subject } from "../lib/subjects.mjs";

export const title = "Concurrency";

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @returns {Promise<import("../lib/figures.mjs").Result>}
 */
export async function run(bench) {
  const subjects = await Subject.startAll(bench, everyRoute(bench));
  const rows = [];
  for (const inFlight of [1, 4, 16, 64, 256]) {
    const timings = await compare(bench, subjects, { inFlight }, { rounds: 3, milliseconds: 200 });
    rows.push([`${inFlight}`, ...timings.map(({ perSecond }) => rounded(perSecond))]);
  }
  return {
    method: "Small calls a second to one server, by the number kept in flight.",
    headers: ["In flight", ...subjects.map(({ name }) => name)],
    rows,
    targets: [],
  };
}
