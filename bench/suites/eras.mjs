import { atMost, time, times } from "../lib/figures.mjs";
import { compare, Subject, TRUNKLINE } from "../lib/subjects.mjs";

export const title = "Protocol eras";

const ERAS = /** @type {const} */ (["legacy", "modern"]);

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @returns {Promise<import("../lib/figures.mjs").Result>}
 */
export async function run(bench) {
  const pairs = ERAS.flatMap((hostEra) => ERAS.map((serverEra) => ({ hostEra, serverEra })));
  const subjects = [];
  for (const pair of pairs) subjects.push(await Subject.start(bench, TRUNKLINE, pair));
  const medians = (await compare(bench, subjects, {}, { rounds: 9 })).map(({ p50 }) => p50);
  const ratios = medians.map((p50) => p50 / medians[0]);
  return {
    method:
      "The median small call through Trunkline for each pair of eras. Legacy is 2025-11-25. Modern is 2026-07-28, " +
      "whose requests each carry the version, the client's name and its capabilities.",
    headers: ["Host", "Server", "Median", "Against legacy"],
    rows: pairs.map(({ hostEra, serverEra }, row) => [
      hostEra,
      serverEra,
      time(medians[row]),
      times(ratios[row]),
    ]),
    targets: [atMost("The slowest other pair against legacy", Math.max(...ratios.slice(1)), 1.25)],
  };
}
