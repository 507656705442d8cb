// Small bar charts side by side, with one row per subject and linear scales that start at zero.
// A bar that would flatten all the others is drawn broken.

const [NAMES_WIDTH, PANEL_WIDTH, VALUE_WIDTH, ROW_HEIGHT, TOP] = [185, 235, 80, 28, 62];
const [OURS, OTHERS] = ["#1f6feb", "#9aa4b0"];

/**
 * @typedef {{ title: string, note: string, values: number[], format: (value: number) => string }} Panel
 * @param {string[]} names
 * @param {Panel[]} panels
 */
export function barChart(names, panels) {
  const [width, height] = [
    NAMES_WIDTH + panels.length * PANEL_WIDTH,
    TOP + names.length * ROW_HEIGHT + 12,
  ];
  const ours = (/** @type {number} */ row) => names[row].startsWith("Trunkline");
  const label = (
    /** @type {number} */ x,
    /** @type {number} */ row,
    /** @type {string} */ text,
    anchor = "start",
  ) =>
    `<text x="${x}" y="${TOP + row * ROW_HEIGHT + 14}" text-anchor="${anchor}" font-weight="${ours(row) ? 600 : 400}">${text}</text>`;
  const shapes = names.map((name, row) => label(NAMES_WIDTH - 10, row, name, "end"));
  for (const [column, { title, note, values, format }] of panels.entries()) {
    const left = NAMES_WIDTH + column * PANEL_WIDTH;
    shapes.push(
      `<text x="${left}" y="26" font-size="14" font-weight="600">${title}</text>`,
      `<text x="${left}" y="44" fill="#59636e">${note}</text>`,
    );
    const [largest, second] = values.toSorted((a, b) => b - a);
    const scale = largest > 5 * second ? 1.5 * second : largest;
    for (const [row, value] of values.entries()) {
      const length = Math.max(
        1,
        Math.round((PANEL_WIDTH - VALUE_WIDTH) * Math.min(1, value / scale)),
      );
      shapes.push(
        `<rect x="${left}" y="${TOP + row * ROW_HEIGHT}" width="${length}" height="19" fill="${ours(row) ? OURS : OTHERS}"/>`,
        label(left + length + 6, row, format(value)),
      );
      if (value > scale) {
        shapes.push(
          `<path d="M${left + length - 20} ${TOP + row * ROW_HEIGHT}h5l-7 19h-5z" fill="#fff"/>`,
        );
      }
    }
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328" role="img">`,
    `<title>${panels.map(({ title }) => title).join(", ")}</title>`,
    `<rect width="${width}" height="${height}" rx="6" fill="#fff"/>`,
    ...shapes,
    "</svg>\n",
  ].join("\n");
}
