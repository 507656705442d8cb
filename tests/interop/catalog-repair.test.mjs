// The official SDK is the oracle for repair: it refuses each of these definitions from the server
// itself, and takes them all through the gateway.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { connect } from "./lib/client.mjs";
import { Sandbox } from "./lib/sandbox.mjs";

const SERVER = fileURLToPath(new URL("servers/fixed-lists.mjs", import.meta.url));

const inputSchema = { type: "object" };
const output = (property) => ({
  inputSchema,
  outputSchema: { type: "object", properties: { property } },
});

const BROKEN = {
  tools: [
    {},
    { inputSchema: { properties: {} } },
    { inputSchema: { type: "object", required: null } },
    { inputSchema: { type: "object", properties: [] } },
    { inputSchema: { type: "object", properties: { anything: true } } },
    { inputSchema, description: null },
    { inputSchema, annotations: { readOnlyHint: "true" } },
    { inputSchema, execution: { taskSupport: "sometimes" } },
    { inputSchema, icons: [{ src: "a.png", sizes: "48x48" }] },
    { inputSchema, _meta: [] },
    { inputSchema, outputSchema: { type: "array" } },
    output({ $ref: "#/$defs/Missing" }),
    output({ $ref: "other.json" }),
    output({ type: "int" }),
    output({ type: "string", required: true }),
    output({ type: "number", exclusiveMinimum: true }),
    output({ nullable: true }),
    output({ enum: [] }),
    output({ id: "old", type: "string" }),
    ...["(?P<year>\\d+)", "(?i)a", "\\Aa\\Z", "a\\-b", "[\\w-.]", "a++", "{name}", "[a"].map(
      (pattern) => output({ type: "string", pattern }),
    ),
  ],
  prompts: [
    { description: 7 },
    { arguments: null },
    { arguments: [{ name: "who", required: "yes" }] },
  ],
  resources: [
    { name: undefined },
    { size: "12" },
    { annotations: { priority: 5 } },
    { annotations: { lastModified: "2025-01-12T15:00:58" } },
  ],
  resourceTemplates: [{ mimeType: null }],
};

const LISTS = {
  tools: "listTools",
  prompts: "listPrompts",
  resources: "listResources",
  resourceTemplates: "listResourceTemplates",
};

for (const [field, faults] of Object.entries(BROKEN)) {
  test(`${field} that the SDK rejects are repaired`, async (t) => {
    const sandbox = new Sandbox();
    const definitions = faults.map((fault, at) => ({
      name: `n${at}`,
      uri: `x://${at}`,
      uriTemplate: `x://${at}/{id}`,
      ...fault,
    }));
    const serve = (list) => sandbox.write("lists.json", JSON.stringify({ [field]: list }));
    const entry = { command: process.execPath, args: [SERVER, serve([])] };

    const direct = await connect(t, sandbox, { entry });
    assert.deepEqual((await direct[LISTS[field]]())[field], []);
    for (const definition of definitions) {
      serve([definition]);
      await assert.rejects(
        direct[LISTS[field]](),
        Error,
        `the SDK takes ${JSON.stringify(definition)}`,
      );
    }

    serve(definitions);
    sandbox.configure({ a: entry });
    const client = await connect(t, sandbox);
    const listed = (await client[LISTS[field]]())[field];
    assert.equal(listed.filter(({ name }) => name.startsWith("a_")).length, definitions.length);
  });
}
