// Arithmetic and formatting for the tables.

/**
 * @typedef {{ what: string, got: string, met: boolean }} Target
 * @typedef {{ method: string, headers: string[], rows: string[][], targets: Target[], chart?: string }} Result
 */

/** @param {number[]} values */
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** @param {number} value */
export const rounded = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

/** @param {number} microseconds */
export function time(microseconds) {
  if (microseconds < 1e3) return `${rounded(microseconds)} µs`;
  return microseconds < 1e6
    ? `${rounded(microseconds / 1e3)} ms`
    : `${rounded(microseconds / 1e6)} s`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1e3) return `${bytes} B`;
  return bytes < 1e6 ? `${rounded(bytes / 1e3)} kB` : `${rounded(bytes / 1e6)} MB`;
}

/** @param {number} ratio */
export const times = (ratio) => `${rounded(Number(ratio.toPrecision(ratio < 1 ? 2 : 3)))}×`;

/**
 * The median, with the range of several values.
 * @param {number[]} values
 * @param {(value: number) => string} format
 */
export function spread(values, format) {
  const range = ` (${format(Math.min(...values))} to ${format(Math.max(...values))})`;
  return format(median(values)) + (values.length > 1 ? range : "");
}

/**
 * @param {string} what
 * @param {number} value
 * @param {number} limit
 * @param {(value: number) => string} format
 * @returns {Target}
 */
export function atMost(what, value, limit, format = times) {
  return { what: `${what}: at most ${format(limit)}`, got: format(value), met: value <= limit };
}

/**
 * @param {string[]} headers
 * @param {string[][]} rows
 */
export function table(headers, rows) {
  const widths = headers.map((header, column) =>
    Math.max(3, header.length, ...rows.map((row) => row[column].length)),
  );
  const line = (/** @type {string[]} */ cells) =>
    `| ${cells.map((cell, at) => cell.padEnd(widths[at])).join(" | ")} |`;
  return [headers, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n");
}
