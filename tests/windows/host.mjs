// A host made of the official SDK.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

/**
 * A client of a new gateway that lists this server's tools, and the gateway's process id.
 * @param {string} home
 * @param {string} server
 * @returns {Promise<{client: Client, pid: number}>}
 */
export async function open(home, server) {
  const transport = new StdioClientTransport({
    command: process.env.TRUNKLINE_BIN,
    args: ["serve"],
    env: { TRUNKLINE_HOME: home },
  });
  const client = new Client({ name: "windows-test", version: "1" });
  const isListed = async () =>
    (await client.listTools()).tools.some(({ name }) => name.startsWith(`${server}_`));
  try {
    await client.connect(transport);
    // Under Wine, npx can take longer than the first list waits.
    for (const deadline = Date.now() + 90_000; !(await isListed()); await sleep(250)) {
      assert.ok(Date.now() < deadline, `${server} has no tools`);
    }
  } catch (error) {
    await client.close();
    throw error;
  }
  return { client, pid: transport.pid };
}

/**
 * @param {Client} client
 * @param {string} name
 * @param {object} args
 * @returns {Promise<string>}
 */
export async function call(client, name, args) {
  const { isError, content } = await client.callTool({ name, arguments: args });
  assert.ok(!isError, content[0].text);
  return content[0].text;
}
