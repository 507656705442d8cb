import { corpus } from "../masking/corpus.mjs";
import { mask } from "../masking/mask.mjs";
import { isMissed, plants } from "../masking/plant.mjs";
import { serve } from "../search/corpus.mjs";

export const title = "Masking";

const PLACEHOLDER = "[redacted:";
const SECRET_WORD = /token|secret|passw|auth|cookie|credential|api.?key|bearer/i;

const number = (/** @type {number} */ value) => value.toLocaleString("en-US");
const share = (/** @type {number} */ part, /** @type {number} */ whole) =>
  `${number(part)} of ${number(whole)}${part ? ` (${Number(((100 * part) / whole).toPrecision(2))}%)` : ""}`;

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @param {import("../lib/subjects.mjs").Servers} servers
 * @param {import("../masking/corpus.mjs").Half} half
 * @returns {Map<string, string>} a figure for each row
 */
function measure(bench, servers, half) {
  const [home, figures] = [bench.folder(), new Map()];
  const texts = corpus(servers, home, half);
  for (const [kind, all] of Object.entries(texts)) {
    const pieces = bench.quick ? all.slice(0, 50) : all;
    const lines = pieces.flatMap((piece) => piece.split("\n"));
    const masked = mask(bench.trunkline, home, pieces).flatMap((piece) => piece.split("\n"));
    const garbled = masked.filter((line) => line.includes(PLACEHOLDER)).length;
    const tempting = lines.filter((line) => SECRET_WORD.test(line)).length;
    const figure = `${share(garbled, lines.length)}; ${number(tempting)}`;
    figures.set(`Garbled: ${kind}`, figure);
  }

  const planted = plants(half, bench.quick ? 5 : 500);
  const kinds = Object.values(texts).filter((pieces) => pieces.length);
  const around = planted.map((_, at) => {
    const pieces = kinds[at % kinds.length];
    return pieces[(at * 7919) % pieces.length];
  });
  const mixed = planted.map(({ line }, at) => {
    const lines = around[at].split("\n");
    return lines.toSpliced(at % lines.length, 0, line).join("\n");
  });
  const configured = planted.filter(({ isConfigured }) => isConfigured);
  const env = Object.fromEntries(configured.map(({ secret }, at) => [`S${at}_TOKEN`, secret]));
  const masked = mask(bench.trunkline, home, mixed, env);
  const missed = planted.filter((plant, at) => isMissed(plant, around[at], masked[at]));
  for (const form of new Set(planted.map((plant) => plant.form))) {
    const [part, whole] = [missed, planted].map((some) => some.filter((one) => one.form === form));
    figures.set(`Missed: ${form}`, share(part.length, whole.length));
  }
  return figures;
}

/**
 * @param {import("../lib/bench.mjs").Bench} bench
 * @returns {Promise<import("../lib/figures.mjs").Result>}
 */
export async function run(bench) {
  const servers = await bench.realServers();
  const { tools } = await serve(bench, servers);
  const masked = mask(bench.trunkline, bench.folder(), tools, servers.gitlab.env);
  const garbled = masked.filter((tool) => JSON.stringify(tool).includes(PLACEHOLDER)).length;
  const [heldOut, tuning] = [measure(bench, servers, "heldOut"), measure(bench, servers, "tuning")];
  return {
    method:
      "Both kinds of error, through `transcript export`. The text is the source and documentation of the packages that the " +
      "interop tests pin, less lines over 500 characters, and as logs their servers' debug output and the machine's package logs. " +
      "A hash of each package's or log's name holds half of them out: no rule was tuned on those. " +
      "**Garbled** counts every line with a mask, even of an example key; after it stands the number of lines with a word such as `token`. " +
      "**Missed** counts seeded secrets planted in that text, of which five characters in a row survive. They are hex, base64, letters and digits, " +
      "passwords with symbols, and made-up words with or without a number. The planted forms are our own and the same in both halves, " +
      "and the model that wrote them wrote the rules, so expect more misses in real output. These logs seldom speak of credentials, and each text is masked whole, not a line at a time.",
    headers: ["Error", "Held out", "Used for tuning"],
    rows: [...heldOut].map(([row, figure]) => [row, figure, tuning.get(row) ?? ""]),
    targets: [
      {
        what: "Real servers' tools with a mask (none held out): 0",
        got: share(garbled, tools.length),
        met: garbled === 0,
      },
    ],
  };
}
