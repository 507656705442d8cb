import { scaling } from "../lib/scaling.mjs";

export const title = "Many tools";

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @returns {Promise<import("../lib/figures.mjs").Result>}
 */
export async function run(bench) {
  return {
    method:
      "The median small call to the last of one server's tools, and the gateway's resident memory.",
    ...(await scaling(bench, "tools", bench.quick ? [10, 100] : [10, 100, 1000, 10_000])),
  };
}
