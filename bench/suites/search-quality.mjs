import { bm25 } from "../search/bm25.mjs";
import { queries, serve, topFive } from "../search/corpus.mjs";

export const title = "Search quality";

/** @typedef {import("../search/corpus.mjs").Query} Query */

const TARGET = 0.85;

const isChinese = (/** @type {Query} */ { task }) => /\p{Script=Han}/u.test(task);
const percent = (/** @type {number} */ share) => `${(share * 100).toFixed(1)}%`;

/**
 * The share of the queries that have a right tool among the first `depth` answers.
 * @param {Query[]} asked
 * @param {Map<Query, string[]>} answers
 * @param {number} depth
 */
function hitRate(asked, answers, depth) {
  const hits = asked.filter((query) =>
    answers
      .get(query)
      ?.slice(0, depth)
      .some((name) => query.right.includes(name)),
  );
  return hits.length / asked.length;
}

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @returns {Promise<import("../lib/figures.mjs").Result>}
 */
export async function run(bench) {
  const servers = await bench.realServers();
  const { host: listing, tools } = await serve(bench, servers);
  await listing.close();
  const { tuning, heldOut } = queries();
  const all = [...tuning, ...heldOut];
  const names = new Set(tools.map((/** @type {{ name: string }} */ { name }) => name));
  const missing = all.flatMap(({ right }) => right).find((name) => !names.has(name));
  if (missing) throw new Error(`no server lists ${missing}`);

  const { host } = await serve(bench, servers, { expose: "search" });
  const baseline = bm25(tools);
  const plain = new Map(all.map((query) => [query, baseline(query.task)]));
  const ours = new Map();
  for (const query of all) ours.set(query, await topFive(host, query.task));

  const groups = {
    "Held out": heldOut,
    "Held out, English": heldOut.filter((query) => !isChinese(query)),
    "Held out, Chinese": heldOut.filter(isChinese),
    "Used for tuning": tuning,
  };
  const found = hitRate(heldOut, ours, 5);
  return {
    method:
      `How often \`trunkline_search\` finds a right tool among the ${tools.length} of ${Object.keys(servers).join(", ")}, ` +
      "whose descriptions are in English. The queries are tasks, model-labelled, in bench/search/queries.tsv. " +
      "The model that wrote them also wrote the ranker and its synonyms, so expect less on your own. " +
      "The baseline is plain BM25 over names and descriptions.",
    headers: [
      "Queries",
      "Count",
      "In the top five",
      "First",
      "BM25: in the top five",
      "BM25: first",
    ],
    rows: Object.entries(groups).map(([name, asked]) => [
      name,
      `${asked.length}`,
      ...[ours, plain].flatMap((answers) =>
        [5, 1].map((depth) => percent(hitRate(asked, answers, depth))),
      ),
    ]),
    targets: [
      {
        what: `Held out, in the top five: at least ${percent(TARGET)}`,
        got: percent(found),
        met: found >= TARGET,
      },
    ],
  };
}
