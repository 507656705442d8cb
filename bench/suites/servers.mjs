import { scaling } from "../lib/scaling.mjs";

export const title = "Many servers";

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @returns {Promise<import("../lib/figures.mjs").Result>}
 */
export async function run(bench) {
  return {
    method:
      "The median small call to the last of many running servers, and the gateway's resident memory.",
    ...(await scaling(bench, "servers", bench.quick ? [1, 5] : [1, 10, 50, 200])),
  };
}
