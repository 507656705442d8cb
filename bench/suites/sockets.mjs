import { atMost, time, times } from "../lib/figures.mjs";
import { compare, RELAY, Subject, TRUNKLINE } from "../lib/subjects.mjs";

export const title = "Sockets and pipes";

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @returns {Promise<import("../lib/figures.mjs").Result>}
 */
export async function run(bench) {
  const subjects = [
    ...(await Subject.startAll(bench, [RELAY, TRUNKLINE], { stdio: "pipes" })),
    ...(await Subject.startAll(bench, [RELAY, TRUNKLINE], { stdio: "sockets" })),
  ];
  const medians = (await compare(bench, subjects, {}, { rounds: 9 })).map(({ p50 }) => p50);
  const [pipes, sockets] = [medians.slice(0, 2), medians.slice(2)];
  const overRelay = (/** @type {number[]} */ [relay, ours]) => ours / relay;
  return {
    method:
      "The median small call, by the kind of stdio that the host gives: Node.js hosts give sockets. " +
      "The relay shows what the kernel itself charges for each kind.",
    headers: ["Stdio", RELAY.name, TRUNKLINE.name, "Against the relay"],
    rows: Object.entries({ Pipes: pipes, Sockets: sockets }).map(([kind, pair]) => [
      kind,
      ...pair.map(time),
      times(overRelay(pair)),
    ]),
    targets: [
      atMost(
        "The multiple with sockets against that with pipes",
        overRelay(sockets) / overRelay(pipes),
        1.1,
      ),
    ],
  };
}
