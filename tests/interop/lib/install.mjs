// Installs the packages that ../packages pins. What is already current is left alone.

import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";

import { interopDir, packagesDir, python, searchPath } from "./paths.mjs";

// The Inspector and the conformance suite need this one.
const OLDEST_NODE = "22.19";
const CONDA_NODE = "nodejs=22.22.3";

const PINS = join(interopDir, "packages");

/** @returns {void} */
export function install() {
  installForNode();
  const requirements = join(PINS, "requirements.txt");
  whenChanged(requirements, packagesDir, () => {
    run(process.platform === "win32" ? "python" : "python3", ["-m", "venv", "python"]);
    run(python, ["-m", "pip", "install", "--quiet", "--requirement", requirements]);
  });
}

/**
 * Installs all but the Python packages.
 * @returns {void}
 */
export function installForNode() {
  mkdirSync(packagesDir, { recursive: true });
  installNode();
  installLocked(PINS, packagesDir);
  // `import` looks only in the folders above the importing file.
  const link = join(interopDir, "node_modules");
  rmSync(link, { recursive: true, force: true });
  symlinkSync(join(packagesDir, "node_modules"), link, "junction");
}

/** @returns {void} */
function installNode() {
  const recent = process.versions.node.localeCompare(OLDEST_NODE, "en", { numeric: true }) >= 0;
  if (recent || existsSync(join(packagesDir, "node"))) return;
  console.error(`Node.js ${OLDEST_NODE} or later is needed; getting one with micromamba.`);
  const prefix = join(packagesDir, "node");
  run("micromamba", ["create", "--quiet", "--yes", "-p", prefix, "-c", "conda-forge", CONDA_NODE]);
}

/**
 * @param {string} pins a folder with a `package.json` and its lock file
 * @param {string} folder where `node_modules` goes
 * @returns {void}
 */
export function installLocked(pins, folder) {
  mkdirSync(folder, { recursive: true });
  whenChanged(join(pins, "package-lock.json"), folder, () => {
    for (const name of ["package.json", "package-lock.json"]) {
      copyFileSync(join(pins, name), join(folder, name));
    }
    run("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund"], folder);
  });
}

/**
 * @param {string} pins a file
 * @param {string} folder
 * @param {() => void} installIt
 * @returns {void}
 */
function whenChanged(pins, folder, installIt) {
  const stamp = join(folder, `${basename(pins)}.installed`);
  if (existsSync(stamp) && readFileSync(stamp).equals(readFileSync(pins))) return;
  console.error(`Installing ${basename(pins)} into ${folder}`);
  installIt();
  copyFileSync(pins, stamp);
}

/**
 * @param {string} program
 * @param {string[]} args
 * @param {string} cwd
 * @returns {void}
 */
function run(program, args, cwd = packagesDir) {
  const { status, error } = spawnSync(program, args, {
    cwd,
    env: { ...process.env, PATH: searchPath() },
    stdio: ["ignore", 2, 2],
    // On Windows, npm is a batch file.
    shell: process.platform === "win32" && program === "npm",
  });
  if (status !== 0) throw new Error(`${program} ${args.join(" ")} failed: ${error ?? status}`);
}
