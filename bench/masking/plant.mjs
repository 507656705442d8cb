// Seeded fake secrets, and the forms in which they are planted. We chose both.

import { createHash } from "node:crypto";

const LOWER = "abcdefghijklmnopqrstuvwxyz";
const ALPHANUMERIC = `${LOWER}${LOWER.toUpperCase()}0123456789`;
const NAMES = ["password", "api_key", "clientSecret", "access_token", "token", "db.passwd"];
const FRAGMENT_CHARS = 5;

/** @typedef {{ form: string, secret: string, line: string, isConfigured: boolean }} Plant */

const green = (/** @type {string} */ text) => `\x1b[32m${text}\x1b[39m`;

/** @type {Record<string, ((secret: string, name: string) => string)[]>} */
const NAMED_FORMS = {
  "`name=value`: variables, logs, queries, connection strings": [
    (secret, name) => `${name.toUpperCase()}=${secret}`,
    (secret, name) => `level=info ${name}=${secret} status=401`,
    (secret, name) => `GET /v1/items?${name}=${encodeURIComponent(secret)}&page=2`,
    (secret) => `Server=db;Password=${secret};User Id=app`,
  ],
  "Quoted: JSON, Python, JavaScript": [
    (secret, name) => JSON.stringify({ user: "app", [name]: secret }),
    (secret, name) => `{'${name}': '${secret}', 'port': 5432}`,
    (secret, name) => `const ${name} = "${secret}";`,
  ],
  "Unquoted: YAML, INI, headers": [
    (secret, name) => `  ${name}: ${secret}`,
    (secret, name) => `${name} = ${secret}`,
    (secret) => `Authorization: Bearer ${secret}`,
  ],
  "With colour codes": [
    (secret, name) => `{ ${name}: ${green(`'${secret}'`)} }`,
    (secret, name) => `${green(name)}=${green(secret.slice(0, 5))}${secret.slice(5)}`,
  ],
  "Command lines and URLs": [
    (secret) => `mysql -uroot -p${secret} shop`,
    (secret) => `deploy --password '${secret}' --force`,
    (secret) => `postgres://app:${encodeURIComponent(secret)}@db/shop`,
  ],
  "In a sentence, and not in the config": [(secret) => `could not sign in with ${secret} today`],
};

/**
 * @param {string} seed
 * @param {number} count of each form
 * @returns {Plant[]}
 */
export function plants(seed, count) {
  let drawn = 0;
  const below = (/** @type {number} */ limit) =>
    createHash("sha256").update(`${seed} ${drawn++}`).digest().readUInt32LE() % limit;
  const pick = (/** @type {ArrayLike<any>} */ items) => items[below(items.length)];
  const text = (/** @type {string} */ alphabet, /** @type {number} */ length) =>
    Array.from({ length }, () => pick(alphabet)).join("");
  const word = () =>
    Array.from({ length: 5 }, () => pick("bdfgklmnprstv") + pick("aeiou")).join("");
  const kinds = [
    () => text("0123456789abcdef", 32),
    () => text(`${ALPHANUMERIC}+/`, 40),
    () => text(ALPHANUMERIC, 20),
    () => text(`${ALPHANUMERIC}!#$%&()*+,;<>?@[]^{}`, 16),
    () => `${word()}${below(100)}${pick(["", "!"])}`,
    word,
  ];
  const all = [];
  for (let round = 0; round < count; round++) {
    const add = (/** @type {string} */ form, /** @type {string} */ secret, line = secret) =>
      all.push({ form, secret, line, isConfigured: form.startsWith("In the config") });
    const own = pick(kinds)();
    const spelling = pick([own, encodeURIComponent(own), green(own.slice(0, 3)) + own.slice(3)]);
    add("In the config, then anywhere", own, `could not sign in with ${spelling} today`);
    const token = text(ALPHANUMERIC, 36);
    const prefixed = pick(["ghp_", "glpat-", "sk-", "xoxb-", "npm_"]) + token;
    add("Token formats", token, `using ${pick([prefixed, green(prefixed)])}`);
    const body = [64, 64, 64, 4 + 4 * below(16)].map((length) => text(`${ALPHANUMERIC}+/`, length));
    const [prefix, label] = [pick(["", "12:00:01 INFO "]), "PRIVATE KEY-----"];
    const pem = [`-----BEGIN ${label}`, ...body, `-----END ${label}`];
    add("Private keys", body.join("\n"), pem.map((line) => prefix + line).join("\n"));
    for (const [form, writers] of Object.entries(NAMED_FORMS)) {
      const secret = pick(kinds)();
      add(form, secret, pick(writers)(secret, pick(NAMES)));
    }
  }
  return all;
}

/**
 * Whether any five characters of the secret in a row are still there.
 * @param {Plant} plant
 * @param {string} around the text that it was planted in
 * @param {string} masked
 */
export function isMissed({ secret }, around, masked) {
  const left = decodePercents(masked.replaceAll(/\[redacted:\w{6}\]|\p{Cc}\[\d+m/gu, "\0"));
  const starts = Array.from({ length: secret.length - FRAGMENT_CHARS + 1 }, (_, at) => at);
  const fragments = starts.map((at) => secret.slice(at, at + FRAGMENT_CHARS));
  return fragments.some((fragment) => left.includes(fragment) && !around.includes(fragment));
}

/** @param {string} text */
const decodePercents = (text) =>
  `${text}\0${text.replaceAll(/%([0-9A-F]{2})/g, (_, hex) => String.fromCharCode(parseInt(hex, 16)))}`;
