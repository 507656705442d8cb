// A registry on loopback with one package, `reach`, for npm and for uv. Both run servers/reach.mjs.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

import { interopDir, node, python } from "./paths.mjs";

export const REACH = join(interopDir, "servers/reach.mjs");
const WHEEL = "reach-1.0-py3-none-any.whl";

/** Serves `answer(path)` until the test `t` ends. Gives `{port, url, requests}`. */
export async function serve(t, answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    const [type, body] = answer(request.url) ?? [];
    response.writeHead(type ? 200 : 404, { "content-type": type ?? "text/plain" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}`, requests };
}

/** As `serve`. uv's index is under `/simple`. */
export async function registry(t, sandbox) {
  const manifest = { name: "reach", version: "1.0.0", bin: { reach: "reach.mjs" } };
  const words = JSON.stringify([node(), REACH]);
  const files = {
    "package/package.json": JSON.stringify(manifest),
    "package/reach.mjs": readFileSync(REACH),
    "reach.py": `import os, sys\ndef main():\n    words = ${words}\n    os.execv(words[0], [*words, sys.prefix])\n`,
    "reach-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: reach\nVersion: 1.0\n",
    "reach-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "reach-1.0.dist-info/entry_points.txt": "[console_scripts]\nreach = reach:main\n",
    "reach-1.0.dist-info/RECORD": "",
  };
  for (const [name, text] of Object.entries(files)) sandbox.write(`registry/${name}`, text);
  const cwd = sandbox.path("registry");
  execFileSync("tar", ["-czf", "reach.tgz", "package"], { cwd });
  execFileSync(python, ["-m", "zipfile", "-c", WHEEL, "reach.py", "reach-1.0.dist-info"], { cwd });

  const file = (name) => ["application/octet-stream", readFileSync(join(cwd, name))];
  const served = await serve(t, (path) => {
    const versions = { "1.0.0": { ...manifest, dist: { tarball: `${served.url}/reach.tgz` } } };
    const listing = { name: "reach", "dist-tags": { latest: "1.0.0" }, versions };
    return {
      "/reach": ["application/json", JSON.stringify(listing)],
      "/reach.tgz": file("reach.tgz"),
      "/simple/reach/": ["text/html", `<a href="/${WHEEL}">${WHEEL}</a>`],
      [`/${WHEEL}`]: file(WHEEL),
    }[path];
  });
  return served;
}
