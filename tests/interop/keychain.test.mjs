// Stored secrets against a real Secret Service: gnome-keyring, on a session bus of the test's own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";

import { connect, textOf } from "./lib/client.mjs";
import { Sandbox, waitFor } from "./lib/sandbox.mjs";
import { realServers } from "./lib/servers.mjs";

const VALUE = "Kq83-stored-é";
const SERVICE = ["--dest=org.freedesktop.secrets", "/org/freedesktop/secrets"];
const LOGIN = "/org/freedesktop/secrets/collection/login";

/** A user's desktop. Only its terminal knows the bus's address: `sandbox.env` is what a host passes on. */
class Desktop {
  constructor(t) {
    this.t = t;
    this.sandbox = new Sandbox();
    delete this.sandbox.env.TRUNKLINE_KEYCHAIN;
    // Or the developer's own bus would be the last resort.
    this.sandbox.env.XDG_RUNTIME_DIR = this.sandbox.path("run");
    mkdirSync(this.sandbox.path("run"), { mode: 0o700 });
  }

  start(program, args, input = "") {
    const env = { ...this.sandbox.env, ...this.terminal };
    const child = spawn(program, args, { env, stdio: ["pipe", "ignore", "ignore"] });
    // It may have closed its input already.
    child.stdin.on("error", () => {}).end(input);
    this.t.after(() => child.kill("SIGKILL"));
    return child;
  }

  /** It can start no service, so nothing ever asks for a password. */
  async startBus(socket = "session") {
    const address = `unix:path=${this.sandbox.path(socket)}`;
    const config = this.sandbox.write(
      "bus.conf",
      `<busconfig><type>session</type><listen>${address}</listen><policy context="default">
      <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`,
    );
    this.terminal = { DBUS_SESSION_BUS_ADDRESS: address };
    this.bus = this.start("dbus-daemon", ["--nofork", `--config-file=${config}`]);
    await once(this.bus, "spawn");
    await waitFor("the bus", () => existsSync(this.sandbox.path(socket)));
    return this;
  }

  /** With no password, it makes and unlocks no keyring. */
  async startKeyring(password = "password") {
    const args = ["--foreground", "--components=secrets", ...(password ? ["--unlock"] : [])];
    this.keyring = this.start("gnome-keyring-daemon", args, password);
    await once(this.keyring, "spawn");
    await waitFor("the Secret Service", async () => {
      const { stdout } = await this.service("ReadAlias", "string:default");
      return stdout.includes(password ? LOGIN : "object path");
    });
    return this;
  }

  async stop(child) {
    child.kill("SIGKILL");
    await once(child, "exit");
  }

  service(method, argument) {
    const call = [...SERVICE, `org.freedesktop.Secret.Service.${method}`, argument];
    const args = ["--session", "--print-reply", ...call];
    return this.sandbox.run("dbus-send", args, { env: this.terminal });
  }

  async itemCount() {
    const { stdout } = await this.service("SearchItems", "dict:string:string:service,trunkline");
    return stdout.match(/object path/g)?.length ?? 0;
  }

  secret(args, { env, ...options } = {}) {
    const inTerminal = { input: `${VALUE}\n`, env: { ...this.terminal, ...env }, ...options };
    return this.sandbox.trunkline(["secret", ...args], inTerminal);
  }

  /** `a` needs the secret, and `b` does not. */
  configure(keys = {}) {
    const { everything } = realServers(this.sandbox.path("work"));
    const a = { ...everything, env: { ...everything.env, V: "${secret:wiki}" }, ...keys };
    this.sandbox.configure({ a, b: everything });
  }
}

async function signIn(t) {
  const desktop = await (await new Desktop(t).startBus()).startKeyring();
  assert.match((await desktop.secret(["set", "wiki"])).stderr, /in the system's keychain\./);
  desktop.configure();
  return desktop;
}

async function valueSeen(client) {
  const has = async () => (await client.listTools()).tools.some(({ name }) => name === "a_get-env");
  await waitFor("the server", has);
  return JSON.parse(textOf(await client.callTool({ name: "a_get-env", arguments: {} }))).V;
}

async function assertOtherServerWorks(client) {
  assert.match(
    textOf(await client.callTool({ name: "b_echo", arguments: { message: "hi" } })),
    /hi/,
  );
}

describe("the Secret Service", {
  concurrency: 2,
  skip: process.platform !== "linux" && "it is Linux's",
}, () => {
  test("a locked keychain stops one server, which starts by itself once it is unlocked", async (t) => {
    const desktop = await signIn(t);
    await desktop.service("Lock", `array:objpath:${LOGIN}`);
    const client = await connect(t, desktop.sandbox);
    await waitFor("the diagnosis", () => /a: the secret wiki .* is locked/.test(client.stderr));
    await assertOtherServerWorks(client);
    for (const command of ["set", "remove"]) {
      assert.match((await desktop.secret([command, "wiki"], { code: 1 })).stderr, /is locked/);
    }
    await desktop.stop(desktop.keyring);
    await desktop.startKeyring();
    assert.equal(await valueSeen(client), VALUE);
  });

  test("a secret from a terminal reaches a gateway with no D-Bus address, and no file", async (t) => {
    const desktop = await signIn(t);
    assert.match((await desktop.secret(["list"])).stdout, /wiki +keychain +a/);
    const client = await connect(t, desktop.sandbox);
    assert.equal(await valueSeen(client), VALUE);

    await desktop.secret(["set", "wiki"], { input: "Kq83-changed" });
    await waitFor("the new value", async () => (await valueSeen(client)) === "Kq83-changed");
    assert.equal(await desktop.itemCount(), 1);
    await client.close();
    const options = { recursive: true, withFileTypes: true };
    const files = readdirSync(desktop.sandbox.root, options).filter((entry) => entry.isFile());
    const texts = files.map((file) => readFileSync(`${file.parentPath}/${file.name}`, "utf8"));
    assert.ok(texts.some((text) => text.includes("get-env")));
    assert.ok(!texts.some((text) => text.includes("Kq83")));

    await desktop.secret(["remove", "wiki"]);
    assert.equal(await desktop.itemCount(), 0);
  });

  test("another home, even a copy, leaves this one's value alone", async (t) => {
    const desktop = await signIn(t);
    const { sandbox } = desktop;
    cpSync(sandbox.path("trunkline"), sandbox.path("copy"), { recursive: true });
    for (const home of ["other", "copy"]) {
      const env = { TRUNKLINE_HOME: sandbox.path(home) };
      await desktop.secret(["set", "wiki"], { env, input: home });
    }
    assert.equal(await desktop.itemCount(), 3);
    assert.equal(await valueSeen(await connect(t, sandbox)), VALUE);
  });

  test("the next session's bus is found at its usual place", async (t) => {
    const desktop = await signIn(t);
    await desktop.stop(desktop.keyring);
    await desktop.stop(desktop.bus);
    const { stdout } = await desktop.sandbox.trunkline(["doctor", "a"], { code: 1 });
    assert.match(stdout, /no keychain can be reached/);
    await (await desktop.startBus("run/bus")).startKeyring();
    assert.equal(await valueSeen(await connect(t, desktop.sandbox)), VALUE);
  });

  test("a hung keychain is given up on, and delays no other server", async (t) => {
    const desktop = await signIn(t);
    desktop.configure({ startTimeoutMs: 3000 });
    desktop.keyring.kill("SIGSTOP");
    const client = await connect(t, desktop.sandbox);
    await assertOtherServerWorks(client);
    await waitFor("the diagnosis", () => /a: .*keychain gave no answer in 3s/.test(client.stderr));
    desktop.keyring.kill("SIGCONT");
    desktop.configure();
    assert.equal(await valueSeen(client), VALUE);
  });

  test("an imported key is in no file until uninstall, and a locked keychain loses nothing", async (t) => {
    const desktop = await (await new Desktop(t).startBus()).startKeyring();
    const { sandbox, terminal: env } = desktop;
    const { everything } = realServers(sandbox.path("work"));
    const keys = { ...everything.env, A_TOKEN: VALUE, V: VALUE };
    const mcpServers = { a: { ...everything, env: keys } };
    const file = sandbox.write("home/.cursor/mcp.json", JSON.stringify({ mcpServers }));
    await sandbox.trunkline(["install", "--import", "--yes", "--move-secrets"], { env });
    const files = readdirSync(sandbox.root, { recursive: true, withFileTypes: true });
    const paths = files.filter((one) => one.isFile()).map((one) => join(one.parentPath, one.name));
    assert.deepEqual(
      paths.filter((path) => readFileSync(path).includes(VALUE)),
      [],
    );
    assert.equal(await valueSeen(await connect(t, sandbox)), VALUE);

    await desktop.service("Lock", `array:objpath:${LOGIN}`);
    const installed = readFileSync(file, "utf8");
    await sandbox.trunkline(["uninstall", "--yes"], { env, code: 1 });
    assert.equal(readFileSync(file, "utf8"), installed);
    await desktop.stop(desktop.keyring);
    await desktop.startKeyring();
    await sandbox.trunkline(["uninstall", "--yes"], { env });
    assert.deepEqual(JSON.parse(readFileSync(file, "utf8")), { mcpServers });
  });

  test("with no bus, no service or no keyring, the file is used and that is said", async (t) => {
    const desktop = new Desktop(t);
    const assertFallsBack = async (why) => {
      const { stderr } = await desktop.secret(["set", "wiki"]);
      assert.match(stderr, /secrets\.json, unencrypted and owner-only, because no keychain/);
      assert.match(stderr, why);
    };
    await assertFallsBack(/no D-Bus session/);
    await desktop.startBus();
    await assertFallsBack(/ServiceUnknown|no secret service/i);
    await desktop.startKeyring("");
    await assertFallsBack(/no default keyring/);
  });
});
