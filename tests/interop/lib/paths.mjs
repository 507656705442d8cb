// Where the gateway under test and the pinned packages are.

import { existsSync, readFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const onWindows = process.platform === "win32";

export const interopDir = dirname(dirname(fileURLToPath(import.meta.url)));
export const projectDir = resolve(interopDir, "../..");
const targetDir = resolve(process.env.CARGO_TARGET_DIR ?? join(projectDir, "target"));

/** The gateway under test. */
export const trunkline = resolve(
  process.env.TRUNKLINE_BIN ??
    join(targetDir, "release", onWindows ? "trunkline.exe" : "trunkline"),
);

/** Holds `node_modules`, a Python environment and, if the system's is too old, Node.js. */
export const packagesDir = resolve(process.env.TRUNKLINE_PACKAGES ?? join(targetDir, "interop"));

/** A Python that has the pinned packages. */
export const python = join(packagesDir, "python", onWindows ? "Scripts/python.exe" : "bin/python");

/** @returns {string} a Node.js that can run the pinned packages, once they are installed */
export function node() {
  const installed = join(packagesDir, "node", onWindows ? "node.exe" : "bin/node");
  return existsSync(installed) ? installed : process.execPath;
}

/** @returns {string} a PATH on which that Node.js and the packages' programs come first */
export function searchPath() {
  const programs = join(packagesDir, "node_modules/.bin");
  return [dirname(node()), programs, process.env.PATH].join(delimiter);
}

/**
 * @param {string} name an npm package
 * @param {string} [program] which of its programs, if not the first
 * @returns {string} the script to give to Node.js
 */
export function script(name, program) {
  const folder = join(packagesDir, "node_modules", name);
  const { bin } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  return join(folder, typeof bin === "string" ? bin : bin[program ?? Object.keys(bin)[0]]);
}
