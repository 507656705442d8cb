// Installs the packages that ../packages pins. What is already current is left alone.

import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";

import { interopDir, packagesDir, python, searchPath } from "./paths.mjs";

// The Inspector and the conformance suite need this one.
const OLDEST_NODE = "22.19";
const CONDA_NODE = "nodejs=22.22.3";

/** @returns {void} */
export function install() {
  mkdirSync(packagesDir, { recursive: true });
  installNode();
  whenChanged("package-lock.json", () => {
    for (const name of ["package.json", "package-lock.json"]) {
      copyFileSync(pinned(name), join(packagesDir, name));
    }
    run("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund"]);
  });
  whenChanged("requirements.txt", () => {
    run(process.platform === "win32" ? "python" : "python3", ["-m", "venv", "python"]);
    run(python, ["-m", "pip", "install", "--quiet", "--requirement", pinned("requirements.txt")]);
  });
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
 * @param {string} name
 * @returns {string}
 */
function pinned(name) {
  return join(interopDir, "packages", name);
}

/**
 * @param {string} name a file of pins
 * @param {() => void} installIt
 * @returns {void}
 */
function whenChanged(name, installIt) {
  const stamp = join(packagesDir, `${name}.installed`);
  if (existsSync(stamp) && readFileSync(stamp).equals(readFileSync(pinned(name)))) return;
  console.error(`Installing ${name} into ${packagesDir}`);
  installIt();
  copyFileSync(pinned(name), stamp);
}

/**
 * @param {string} program
 * @param {string[]} args
 * @returns {void}
 */
function run(program, args) {
  const { status, error } = spawnSync(program, args, {
    cwd: packagesDir,
    env: { ...process.env, PATH: searchPath() },
    stdio: ["ignore", 2, 2],
    // On Windows, npm is a batch file.
    shell: process.platform === "win32" && program === "npm",
  });
  if (status !== 0) throw new Error(`${program} ${args.join(" ")} failed: ${error ?? status}`);
}
