// `sandboxEnabled`, with the real runtime. It needs Linux, bubblewrap, socat and ripgrep.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import test from "node:test";

import { connect, textOf } from "./lib/client.mjs";
import { node, python } from "./lib/paths.mjs";
import { REACH, registry, serve } from "./lib/registry.mjs";
import { Sandbox, waitFor } from "./lib/sandbox.mjs";
import { realServers } from "./lib/servers.mjs";

const WORKSPACE = "${workspaceFolder}";
const reach = { command: node(), args: [REACH] };
const confined = (entry, rules = {}) => ({ ...entry, sandboxEnabled: true, sandbox: rules });

/** `works` gives a tool's text, and `fails` that of its error. */
async function open(t, sandbox, options) {
  const client = await connect(t, sandbox, options);
  const call = (name, args = {}) => client.callTool({ name, arguments: args });
  const works = async (name, args) => textOf(await call(name, args));
  const fails = async (name, args) => {
    const result = await call(name, args);
    assert.ok(result.isError, `${name} ${JSON.stringify([args, result])}`);
    return result.content.map((block) => block.text).join("\n");
  };
  return { client, call, works, fails };
}

function assertHas(text, part) {
  assert.ok(text.includes(part), `no ${part} in ${text}`);
}

test("server-filesystem cannot read a denied folder, or write outside an allowed one", async (t) => {
  const sandbox = new Sandbox();
  const { filesystem } = realServers(sandbox.root);
  const names = ["private/key", "a [1]/key.pem", "open/note", "out [2]/kept/note"];
  const [key, pem, note, kept] = names.map((name) => sandbox.write(`files/${name}`, "text"));
  const [hidden, out] = [dirname(key), sandbox.path("files/out [2]")];
  const denyRead = [hidden, sandbox.path("files/**/*.pem")];
  const rules = { filesystem: { denyRead, allowWrite: [out], denyWrite: [dirname(kept)] } };
  sandbox.configure({ fs: confined(filesystem, rules), plain: filesystem });
  const { works, fails } = await open(t, sandbox);

  assert.equal(await works("plain_read_text_file", { path: key }), "text");
  assert.equal(await works("fs_read_text_file", { path: note }), "text");
  assertHas(await fails("fs_read_text_file", { path: key }), `hides ${hidden}, by sandbox.`);
  assertHas(await fails("fs_read_text_file", { path: pem }), "*.pem, by sandbox.");

  const write = (path) => ({ path, content: "new" });
  await works("fs_write_file", write(join(out, "new")));
  assert.equal(readFileSync(join(out, "new"), "utf8"), "new");
  const advice = `add "${dirname(note)}" to sandbox.filesystem.allowWrite`;
  assertHas(await fails("fs_write_file", write(note)), advice);
  assertHas(await fails("fs_write_file", write(kept)), "sandbox.filesystem.denyWrite");
  for (const path of [note, kept]) assert.equal(readFileSync(path, "utf8"), "text");
});

test("a server reaches the mock that is allowed, and no other", async (t) => {
  const sandbox = new Sandbox();
  const mock = () => serve(t, () => ["text/plain", "hello"]);
  const [allowed, other] = [await mock(), await mock()];
  const socket = { path: sandbox.path("mock.sock") };
  const listener = createServer((connection) => connection.destroy());
  await once(listener.listen(socket), "listening");
  t.after(() => listener.close());
  const host = ({ port }) => `127.0.0.1:${port}`;
  const network = { allowedDomains: [host(allowed), host(other)], deniedDomains: [host(other)] };
  sandbox.configure({
    plain: reach,
    none: confined(reach),
    one: confined(reach, { network: { allowedDomains: [host(allowed)] } }),
    denying: confined(reach, { network }),
  });
  const { works, fails } = await open(t, sandbox);

  const direct = { host: "127.0.0.1", port: other.port };
  for (const id of ["one", "denying"]) {
    assert.equal(await works(`${id}_fetch`, { url: allowed.url }), "hello");
  }
  for (const id of ["none", "one", "denying"]) {
    assertHas(await fails(`${id}_fetch`, { url: other.url }), "sandbox.network.allowedDomains");
    await fails(`${id}_connect`, direct);
    assertHas(await fails(`${id}_connect`, socket), "no rule opens a socket");
  }
  assert.deepEqual(other.requests, []);
  assert.equal(await works("plain_fetch", { url: other.url }), "hello");
  for (const target of [direct, socket]) await works("plain_connect", target);
});

test("our own files stay closed to a server that may write the whole home folder", async (t) => {
  const sandbox = new Sandbox();
  delete sandbox.env.TRUNKLINE_HOME;
  const state = "home/.local/state/trunkline";
  const ours = ["tokens/a", "secrets/a", "pins/a", "results/a", "run/a", "transcripts/a"];
  const hidden = [...ours.map((name) => `${state}/${name}`), "home/.local/share/keyrings/a"]
    .concat("home/.config/trunkline/projects/a", "home/other.env")
    .map((name) => sandbox.write(name, "KEY=1"));
  const readOnly = [".bashrc", ".cursor/mcp.json", "own.env"].map((name) =>
    sandbox.write(`home/${name}`, "# kept"),
  );
  const mcpServers = {
    a: confined({ ...reach, envFile: "~/own.env" }, { filesystem: { allowWrite: ["~"] } }),
    other: { ...reach, envFile: "~/other.env" },
  };
  const config = (name, servers) => sandbox.write(name, JSON.stringify({ mcpServers: servers }));
  const usual = "home/.config/trunkline/config.json";
  const configs = [config(usual, {}), config("home/team/mcp.json", mcpServers)];
  const args = ["serve", ...configs.map((file) => `--config=${file}`)];
  const { call, works, fails } = await open(t, sandbox, { entry: { ...sandbox.gateway, args } });

  await works("a_write", { path: sandbox.path("home/note") });
  // A save replaces the file, which would end a rule for that file alone.
  config(usual, { added: { disabled: true } });
  await works("a_read", { path: readOnly[2] });
  for (const path of [...hidden, ...configs]) {
    await works("other_read", { path });
    await fails("a_read", { path });
  }
  assertHas(await fails("a_read", { path: hidden[0] }), "Trunkline's own");
  for (const path of [...hidden, ...configs, ...readOnly]) {
    await call("a_write", { path });
    assert.notEqual(readFileSync(path, "utf8"), "written", path);
  }
  await call("a_write", { path: sandbox.path(state, "run/request") });
  assert.ok(!existsSync(sandbox.path(state, "run/request")));
});

test("the secrets stay closed when XDG_STATE_HOME moves our other files", async (t) => {
  const sandbox = new Sandbox();
  delete sandbox.env.TRUNKLINE_HOME;
  sandbox.env.XDG_STATE_HOME = sandbox.path("home/state");
  await sandbox.trunkline(["secret", "set", "KEY"], { input: "made-up-value\n" });
  const mcpServers = { a: confined(reach), plain: reach };
  sandbox.write("home/.config/trunkline/config.json", JSON.stringify({ mcpServers }));
  const { works, fails } = await open(t, sandbox);
  const path = sandbox.path("home/.local/state/trunkline/secrets/secrets.json");
  assertHas(await works("plain_read", { path }), "made-up-value");
  assertHas(await fails("a_read", { path }), "Trunkline's own");
});

test("a tighter rule that cannot be enforced stops the server that lacks it", async (t) => {
  const sandbox = new Sandbox();
  const save = (denyWrite) => {
    sandbox.configure({ a: confined(reach, { filesystem: { allowWrite: ["."], denyWrite } }) });
  };
  const note = { path: sandbox.path("work/note.txt") };
  save([]);
  const { client, works, fails } = await open(t, sandbox);
  await works("a_write", note);
  save(["*.txt"]);
  await waitFor("the refusal", () => client.stderr.includes("cannot enforce"));
  assertHas(await fails("a_write", note), "cannot enforce");
});

test("a denied file that is created or replaced is hidden again", async (t) => {
  const sandbox = new Sandbox();
  sandbox.configure({ a: confined(reach, { filesystem: { denyRead: [".env"] } }) });
  const { call, fails } = await open(t, sandbox);
  const path = sandbox.path("work/.env");
  assertHas(await fails("a_read", { path }), "ENOENT");
  for (const text of ["created", "replaced"]) {
    sandbox.write("work/.env", text);
    const isHidden = async () => /EACCES/.test((await call("a_read", { path })).content[0].text);
    await waitFor(`the ${text} file to be hidden`, isHidden);
  }
});

test("a server that hides the home folder runs, and cannot create a protected file", async (t) => {
  const sandbox = new Sandbox();
  const key = sandbox.write("home/key", "text");
  const filesystem = { denyRead: ["~"], allowWrite: ["."], denyWrite: ["missing"] };
  sandbox.configure({ a: confined(reach, { filesystem }) });
  const { client, works, fails } = await open(t, sandbox);
  await fails("a_read", { path: key });
  await fails("a_write", { path: sandbox.path("work/missing") });
  const failing = client.callTool({
    name: "a_read",
    arguments: { path: key, asProtocolError: true },
  });
  await assert.rejects(failing, /ENOENT.*\n\[Trunkline: a is sandboxed; its sandbox hides/);
  await works("a_write", { path: sandbox.path("work/note") });
  await client.close();
  await waitFor("its placeholder to go", () => !existsSync(sandbox.path("work/missing")));
});

test("arguments, variables and the folder arrive intact, and none acts outside", async (t) => {
  const sandbox = new Sandbox();
  const words = ["two words", `it's "quoted"`, "$HOME `id` $(id) !x \\", "", "-c", "a\nb", "请求"];
  const escaped = sandbox.path("home/escaped");
  const preload = sandbox.write(
    "work/preload.cjs",
    `try { require("fs").writeFileSync(${JSON.stringify(escaped)}, "") } catch {}`,
  );
  const env = { "odd.name": "a 'b' $c", NODE_OPTIONS: `--require ${preload}` };
  const cwd = sandbox.path("work/my app");
  mkdirSync(cwd);
  const entry = { command: "node", args: [REACH, ...words], env, cwd };
  const rules = { filesystem: { allowWrite: [WORKSPACE] } };
  sandbox.configure({
    a: confined(entry, rules),
    basic: confined({ ...entry, inheritEnv: false }, rules),
  });
  sandbox.env.INHERITED = "yes";
  const { works } = await open(t, sandbox);
  for (const id of ["a", "basic"]) {
    const launch = JSON.parse(await works(`${id}_launch`));
    assert.deepEqual([launch.argv.slice(2), launch.cwd], [words, cwd]);
    assert.deepEqual({ ...launch.env, ...env }, launch.env);
    assert.equal(launch.env.INHERITED, id === "a" ? "yes" : undefined);
    await works(`${id}_write`, { path: join(launch.env.TMPDIR, "scratch") });
  }
  assert.ok(!existsSync(escaped));
  assert.deepEqual(readdirSync(cwd), []);
});

test("npx and uvx download from the user's registry, into a cache of their own", async (t) => {
  const sandbox = new Sandbox();
  const { url } = await registry(t, sandbox);
  const other = await serve(t, () => ["text/plain", "hello"]);
  sandbox.write("home/.npmrc", `registry=${url}\nupdate-notifier=false\naudit=false\n`);
  sandbox.write("work/.npmrc", `@own:registry=${other.url}\n`);
  const index = `python-downloads = "never"\n[[index]]\nurl = "${url}/simple"\ndefault = true\n`;
  sandbox.write("home/.config/uv/uv.toml", index);
  const uvx = { command: join(dirname(python), "uvx"), args: ["--python", python, "reach"] };
  sandbox.configure({
    npx: confined({ command: "npx reach" }, { filesystem: { allowWrite: [WORKSPACE] } }),
    uvx: confined({ ...uvx, inheritEnv: false }),
  });
  const { works, fails } = await open(t, sandbox);
  for (const id of ["npx", "uvx"]) {
    const { argv } = JSON.parse(await works(`${id}_launch`));
    assertHas(argv.at(-1), sandbox.path("trunkline/sandboxes"));
  }
  await fails("npx_fetch", { url: other.url });
  assert.deepEqual(readdirSync(sandbox.path("home")).sort(), [".config", ".npmrc"]);
});

test("a start that the sandbox blocks suggests the rule", async () => {
  const sandbox = new Sandbox();
  const env = { WRITE_AT_START: sandbox.path("home/state.json") };
  const program = sandbox.write("home/private/server.mjs", "");
  sandbox.configure({
    writes: confined({ ...reach, env }),
    hidden: confined({ ...reach, args: [program] }, { filesystem: { denyRead: ["~/private"] } }),
  });
  const { stdout } = await sandbox.trunkline(["doctor", "--json"], { code: 1 });
  assertHas(stdout, `${sandbox.path("home")}\\" to sandbox.filesystem.allowWrite`);
  assertHas(stdout, `hides ${dirname(program)}`);
  assertHas(stdout, "sandbox-blocked");
});

for (const signal of ["SIGTERM", "SIGKILL"]) {
  test(`no process outlives a gateway that gets ${signal}`, async (t) => {
    const sandbox = new Sandbox();
    sandbox.configure({ a: confined(reach) });
    const { client, works } = await open(t, sandbox);
    await works("a_linger", { marker: "detached-child" });
    const read = (pid, file) => {
      try {
        return readFileSync(`/proc/${pid}/${file}`, "utf8");
      } catch {
        return "";
      }
    };
    // All that it started has this home folder.
    const running = () =>
      readdirSync("/proc")
        .filter((pid) => read(pid, "environ").includes(`HOME=${sandbox.env.HOME}\0`))
        .map((pid) => read(pid, "cmdline"));
    for (const part of ["detached-child", "bwrap", "socat"]) assertHas(running().join(), part);
    process.kill(client.transport.pid, signal);
    await waitFor("every process to end", () => running().length === 0);
  });
}

test("VS Code's sandboxed entry is imported with its file's denials and a writable cwd, and goes back", async (t) => {
  const sandbox = new Sandbox();
  const key = sandbox.write("home/private/key", "text");
  const entry = confined({ type: "stdio", ...reach }, { filesystem: { allowWrite: [WORKSPACE] } });
  const shared = { filesystem: { denyRead: ["~/private"], allowWrite: ["~"] } };
  const cwd = dirname(sandbox.write("home/app/state", ""));
  const servers = { a: entry, b: { ...entry, cwd }, c: { ...reach, cwd, sandboxEnabled: true } };
  const before = { servers, sandbox: shared };
  const file = sandbox.write("home/.config/Code/User/mcp.json", JSON.stringify(before));
  const now = () => JSON.parse(readFileSync(file, "utf8"));
  await sandbox.trunkline(["install", "vscode", "--import", "--yes"]);
  assert.deepEqual(Object.keys(now().servers), ["mux"]);

  const { works, fails } = await open(t, sandbox);
  await works("a_write", { path: sandbox.path("work/note") });
  await fails("a_write", { path: sandbox.path("home/note") });
  await fails("a_read", { path: key });
  await fails("a_write", { path: join(cwd, "state") });
  for (const id of ["b", "c"]) await works(`${id}_write`, { path: "state" });
  await works("b_write", { path: sandbox.path("work/note") });
  await sandbox.trunkline(["uninstall", "vscode", "--yes"]);
  assert.deepEqual(now(), before);
});
