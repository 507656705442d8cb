// How the time of a call changes as a gateway is given more of something.

import { atMost, size, time } from "./figures.mjs";
import { residentBytes } from "./processes.mjs";
import { compare, Subject, TRUNKLINE } from "./subjects.mjs";

/**
 * All the sizes of one gateway run side by side, so that they can be timed in alternation.
 * @param {import("./bench.mjs").Bench} bench
 * @param {"servers" | "tools"} dimension
 * @param {number[]} counts
 */
export async function scaling(bench, dimension, counts) {
  const routes = [TRUNKLINE, ...bench.peers];
  const rows = counts.map((count) => [count.toLocaleString("en-US")]);
  const targets = [];
  for (const route of routes) {
    const subjects = [];
    for (const count of counts)
      subjects.push(await Subject.start(bench, route, { [dimension]: count }));
    const timings = await compare(bench, subjects, {}, { rounds: route === TRUNKLINE ? 9 : 3 });
    const medians = timings.map(({ p50 }) => p50);
    for (const [row, { pid }] of subjects.entries()) {
      rows[row].push(`${time(medians[row])}, ${size(residentBytes(pid))}`);
    }
    if (route === TRUNKLINE) {
      targets.push(
        atMost(
          "The slowest other row against the first",
          Math.max(...medians.slice(1)) / medians[0],
          1.1,
        ),
      );
    }
    await bench.tidy();
  }
  return { headers: [`Number of ${dimension}`, ...routes.map(({ name }) => name)], rows, targets };
}
