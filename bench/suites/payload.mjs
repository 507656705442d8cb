import { atMost, size, time } from "../lib/figures.mjs";
import { compare, everyRoute, Subject, TRUNKLINE } from "../lib/subjects.mjs";

export const title = "Payload";

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @returns {Promise<import("../lib/figures.mjs").Result>}
 */
export async function run(bench) {
  const routes = everyRoute(bench);
  const subjects = await Subject.startAll(bench, routes);
  const sizes = bench.quick ? [100, 1e4, 1e5] : [100, 1e4, 1e5, 1e6, 1e7];
  const [rows, targets] = [[], []];
  for (const shape of /** @type {const} */ (["text", "structured"])) {
    const perByte = [];
    for (const bytes of sizes) {
      const timings = await compare(
        bench,
        subjects,
        { bytes, shape },
        { rounds: 3, milliseconds: 120 },
      );
      rows.push([`${size(bytes)}, ${shape}`, ...timings.map(({ p50 }) => time(p50))]);
      perByte.push(timings[routes.indexOf(TRUNKLINE)].p50 / bytes);
    }
    // Quadratic work would show as 10×; leaving the processor's cache explains up to about 2×.
    const [before, last] = perByte.slice(-2);
    targets.push(atMost(`Time per byte of ${shape} results, 10 MB against 1 MB`, last / before, 2));
  }
  return {
    method:
      "The median call, by the size of its result. Text is one string of source code, with escapes. " +
      "Structured is `structuredContent` that holds many small objects.",
    headers: ["Result", ...routes.map(({ name }) => name)],
    rows,
    targets,
  };
}
