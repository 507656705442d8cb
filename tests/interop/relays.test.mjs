// What flows back from real servers to the TypeScript SDK's client: progress, server requests and tasks.

import assert from "node:assert/strict";
import test from "node:test";

import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
  ResourceUpdatedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";

import { connect, textOf } from "./lib/client.mjs";
import { Sandbox, waitFor } from "./lib/sandbox.mjs";
import { realServers, sdkServer } from "./lib/servers.mjs";

// The SDK handles a result before progress that came in the same read, and then reports an error.
for (const era of ["legacy", "modern"]) {
  test(`200 calls with progress just before the result, from a ${era} server`, async (t) => {
    const sandbox = new Sandbox();
    sandbox.configure({ sdk: sdkServer(era) });
    const client = await connect(t, sandbox);
    let reports = 0;
    const options = { onprogress: () => reports++ };
    const hurry = () => client.callTool({ name: "sdk_hurry", arguments: {} }, undefined, options);
    for (let call = 0; call < 200; call++) assert.equal(textOf(await hurry()), "done");
    assert.equal(reports, 200);
    await Promise.all(Array.from({ length: 50 }, hurry));
    assert.equal(reports, 250);
  });
}

test("server-everything's server requests, progress and updates", async (t) => {
  const sandbox = new Sandbox();
  sandbox.configure({ everything: realServers(sandbox.root).everything });
  const updates = [];
  const client = await connect(t, sandbox, {
    capabilities: { roots: { listChanged: true }, sampling: {}, elicitation: { form: {} } },
    prepare(client) {
      const content = { type: "text", text: "sampled by the host" };
      client.setRequestHandler(CreateMessageRequestSchema, () => ({
        role: "assistant",
        model: "none",
        content,
      }));
      client.setRequestHandler(ElicitRequestSchema, () => ({
        action: "accept",
        content: { name: "Elicited" },
      }));
      client.setRequestHandler(ListRootsRequestSchema, () => ({
        roots: [{ uri: "file:///the/root" }],
      }));
      client.setNotificationHandler(ResourceUpdatedNotificationSchema, ({ params }) =>
        updates.push(params.uri),
      );
    },
  });
  const call = async (name, args = {}, options = {}) =>
    textOf(
      await client.callTool({ name: `everything_${name}`, arguments: args }, undefined, options),
    );

  assert.match(await call("trigger-sampling-request", { prompt: "hi" }), /sampled by the host/);
  assert.match(await call("trigger-elicitation-request"), /Elicited/);
  assert.match(await call("get-roots-list"), /file:\/\/\/the\/root/);

  const steps = [];
  const onprogress = ({ progress }) => steps.push(progress);
  await call("trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress });
  assert.deepEqual(steps, [1, 2, 3]);

  const uri = "demo://resource/static/document/architecture.md";
  await client.subscribeResource({ uri });
  await call("toggle-subscriber-updates");
  await waitFor("an update", () => updates.includes(uri));
  await call("toggle-subscriber-updates");
});

test("tasks are routed by id, between two copies of server-everything", async (t) => {
  const sandbox = new Sandbox();
  const { everything } = realServers(sandbox.root);
  sandbox.configure({ one: everything, two: everything });
  const client = await connect(t, sandbox, { capabilities: { tasks: { list: {}, cancel: {} } } });
  await client.listTools();
  const { tasks } = client.experimental;
  const research = (id, topic) =>
    tasks.callToolStream({ name: `${id}_simulate-research-query`, arguments: { topic } });

  async function finish(id, topic) {
    const messages = await Array.fromAsync(research(id, topic));
    assert.equal(messages[0].type, "taskCreated");
    assert.equal(messages.at(-1).type, "result", String(messages.at(-1).error));
    assert.ok(textOf(messages.at(-1).result).includes(topic));
    return messages[0].task.taskId;
  }
  const finished = await Promise.all([finish("one", "pipes"), finish("two", "sockets")]);
  const listed = (await tasks.listTasks()).tasks.map(({ taskId }) => taskId);
  assert.deepEqual(listed.toSorted(), finished.toSorted());

  const { value: created } = await research("two", "abandoned").next();
  assert.equal((await tasks.cancelTask(created.task.taskId)).status, "cancelled");
});
