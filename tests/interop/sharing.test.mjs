// Windows of the TypeScript SDK's client share real servers.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import test from "node:test";
import { pathToFileURL } from "node:url";

import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
  ResourceUpdatedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";

import { connect, textOf } from "./lib/client.mjs";
import { Sandbox, waitFor } from "./lib/sandbox.mjs";
import { realServers, sdkServer } from "./lib/servers.mjs";

const NOTE_START = new URL("servers/note-start.mjs", import.meta.url).href;

/** A user with one shared server, `one`. When the test ends, its broker must go with the windows. */
class User extends Sandbox {
  #t;
  #windows = [];

  constructor(t) {
    super();
    this.#t = t;
    t.after(async () => {
      await Promise.all(this.#windows.map((window) => window.close()));
      const files = () => readdirSync(this.path("trunkline/brokers"));
      await waitFor("the broker to end", () => !files().some((name) => name.endsWith(".address")));
    });
  }

  /** @param {import("./lib/servers.mjs").Entry} entry one that Node.js runs */
  share({ command, args, env }, share = "user") {
    const one = {
      command,
      args: ["--import", NOTE_START, ...args],
      env: { ...env, STARTS_FILE: this.path("starts") },
      share,
    };
    this.configure({ one }, { shareLingerMs: 0 });
  }

  /** The id of each process of the server that there has been. */
  get starts() {
    return readFileSync(this.path("starts"), "utf8").trimEnd().split("\n").map(Number);
  }

  /** A client that has gained `call`, which gives the text of one of the server's tools. */
  async open(options) {
    const window = await connect(this.#t, this, options);
    this.#windows.push(window);
    await window.listTools();
    return withCall(window, "one_");
  }
}

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function withCall(client, prefix) {
  client.call = async (name, args = {}, options = {}) =>
    textOf(await client.callTool({ name: prefix + name, arguments: args }, undefined, options));
  return client;
}

/** A window that answers every question with its name, and keeps what it is sent. */
async function openNamed(user, name) {
  const [questions, updates] = [[], []];
  const window = await user.open({
    capabilities: { sampling: {}, elicitation: { form: {} }, tasks: { list: {}, cancel: {} } },
    prepare(client) {
      client.setRequestHandler(CreateMessageRequestSchema, ({ params }) => {
        questions.push(params.messages[0].content.text);
        return { role: "assistant", model: "none", content: { type: "text", text: `by ${name}` } };
      });
      client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
        questions.push(params.message);
        return { action: "accept", content: { name, interpretation: `as ${name} means it` } };
      });
      client.setNotificationHandler(ResourceUpdatedNotificationSchema, ({ params }) =>
        updates.push(params.uri),
      );
    },
  });
  return Object.assign(window, { name, questions, updates });
}

const openTwo = (user) => Promise.all(["Ada", "Bob"].map((name) => openNamed(user, name)));

const NAMES = Array.from({ length: 30 }, (_, index) => `entity-${index}`);

async function create(client, name) {
  const entities = [{ name, entityType: "test", observations: [] }];
  assert.deepEqual(JSON.parse(await client.call("create_entities", { entities })), entities);
}

async function kept(client) {
  return JSON.parse(await client.call("read_graph")).entities.map(({ name }) => name);
}

// It reads its file, changes it and writes it back, with no lock between calls.
test("server-memory, directly and between three windows", async (t) => {
  const user = new User(t);
  user.share(realServers(user.root).memory);
  const entry = realServers(user.path("direct")).memory;
  const direct = withCall(await connect(t, user, { entry }), "");
  const windows = await Promise.all([user.open(), user.open(), user.open()]);
  const writeAtOnce = (clients) =>
    Promise.all(
      clients.map(async (client, own) => {
        for (const [index, name] of NAMES.entries())
          if (index % 3 === own) await create(client, name);
      }),
    );

  await t.test("three writers at once on one direct connection lose entities", async (t) => {
    await writeAtOnce([direct, direct, direct]);
    const { length } = await kept(direct);
    t.diagnostic(`${length} of 30 kept`);
    assert.ok(length < NAMES.length);
  });

  await t.test("three windows that write at once keep 30 of 30", async () => {
    await writeAtOnce(windows);
    for (const window of windows) assert.deepEqual((await kept(window)).sort(), NAMES.toSorted());
  });
  assert.equal(user.starts.length, 1);
});

test("server-everything between two windows", async (t) => {
  const user = new User(t);
  user.share(realServers(user.root).everything);
  const windows = await openTwo(user);
  const [ada, bob] = windows;
  const takeQuestions = () => windows.map(({ questions }) => questions.splice(0));

  await t.test("each gets its own progress, though their tokens are the same", async () => {
    const progressOf = async (window, steps) => {
      const seen = [];
      const onprogress = ({ progress, total }) => seen.push(`${progress}/${total}`);
      await window.call("trigger-long-running-operation", { duration: 0.3, steps }, { onprogress });
      return seen;
    };
    assert.deepEqual(await Promise.all([progressOf(ada, 2), progressOf(bob, 3)]), [
      ["1/2", "2/2"],
      ["1/3", "2/3", "3/3"],
    ]);
  });

  await t.test("sampling goes to the caller, while the other has a call open", async () => {
    const { promise: hasBegun, resolve: onprogress } = Promise.withResolvers();
    const long = ada.call(
      "trigger-long-running-operation",
      { duration: 1, steps: 10 },
      { onprogress },
    );
    await hasBegun;
    assert.match(await bob.call("trigger-sampling-request", { prompt: "hi" }), /by Bob/);
    await long;
    assert.deepEqual(
      takeQuestions().map(({ length }) => length),
      [0, 1],
    );
  });

  await t.test("elicitation goes to the caller", async () => {
    for (const window of windows) {
      assert.ok((await window.call("trigger-elicitation-request")).includes(window.name));
    }
    assert.deepEqual(
      takeQuestions().map(({ length }) => length),
      [1, 1],
    );
  });

  await t.test("updates go to subscribers, and outlast another's unsubscribing", async () => {
    const [common, own] = ["architecture", "features"].map(
      (name) => `demo://resource/static/document/${name}.md`,
    );
    for (const window of windows) await window.subscribeResource({ uri: common });
    await bob.subscribeResource({ uri: own });
    await bob.unsubscribeResource({ uri: common });
    await ada.call("toggle-subscriber-updates");
    await waitFor("the updates", () => ada.updates.length > 0 && bob.updates.length > 0);
    await ada.call("toggle-subscriber-updates");
    const heard = windows.map(({ updates }) => [...new Set(updates)]);
    assert.deepEqual(heard, [[common], [own]]);
  });

  await t.test("a task, and its question, stay with their window", async () => {
    async function research({ name, experimental: { tasks } }) {
      const call = {
        name: "one_simulate-research-query",
        arguments: { topic: name, ambiguous: true },
      };
      const messages = await Array.fromAsync(tasks.callToolStream(call));
      assert.equal(messages.at(-1).type, "result", String(messages.at(-1).error));
      assert.ok(textOf(messages.at(-1).result).includes(`as ${name} means it`));
      const { taskId } = messages[0].task;
      assert.deepEqual(
        (await tasks.listTasks()).tasks.map((task) => task.taskId),
        [taskId],
      );
      return taskId;
    }
    const [ofAda] = await Promise.all(windows.map(research));
    await assert.rejects(bob.experimental.tasks.getTask(ofAda), { code: -32602 });
    const topics = takeQuestions().map((asked) => asked.map((text) => text.split('"')[1]));
    assert.deepEqual(topics, [["Ada"], ["Bob"]]);
  });

  await t.test("`call` joins the windows' copy", async () => {
    const { stdout } = await user.trunkline(["call", "one_get-sum", "a=20", "b=22"]);
    assert.match(stdout, /is 42/);
    assert.equal(user.starts.length, 1);
  });

  await t.test("it goes on when a window closes", async () => {
    await ada.close();
    assert.match(await bob.call("get-sum", { a: 20, b: 22 }), /is 42/);
    assert.equal(user.starts.length, 1);
  });
});

test("a modern server asks two windows at once", async (t) => {
  const user = new User(t);
  user.share(sdkServer("modern"));
  const windows = await openTwo(user);
  const callAll = (tool) => Promise.all(windows.map((window) => window.call(tool)));
  assert.deepEqual(await callAll("era"), ["modern", "modern"]);
  assert.deepEqual(await callAll("greet"), ["Hello, Ada", "Hello, Bob"]);
  // Earlier processes have refused the legacy era.
  await waitFor("one process to be left", () => user.starts.filter(isRunning).length === 1);
});

test('a "workspace" server-filesystem has one process for each project, with its roots', async (t) => {
  const user = new User(t);
  const { command, args } = realServers(user.root).filesystem;
  // With no folder among its arguments, it has only the roots.
  user.share({ command, args: args.slice(0, 1) }, "workspace");
  const projects = ["first", "first", "second"];
  const opening = projects.map((project) => {
    user.write(`${project}/name.txt`, project);
    const roots = [{ uri: pathToFileURL(user.path(project)).href }];
    return user.open({
      entry: { ...user.gateway, args: ["serve", "--workspace", user.path(project)] },
      capabilities: { roots: { listChanged: true } },
      prepare: (client) => client.setRequestHandler(ListRootsRequestSchema, () => ({ roots })),
    });
  });
  for (const [index, window] of (await Promise.all(opening)).entries()) {
    const project = projects[index];
    const allowed = async () => (await window.call("list_allowed_directories")).split("\n")[1];
    assert.equal(await waitFor("its roots", allowed), user.path(project));
    assert.equal(
      await window.call("read_text_file", { path: user.path(project, "name.txt") }),
      project,
    );
  }
  assert.equal(user.starts.length, 2);
});
