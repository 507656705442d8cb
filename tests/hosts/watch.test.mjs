// The model edits a Python SDK server under `watch`, breaks it and repairs it, all in one run.

import assert from "node:assert/strict";
import { test } from "node:test";

import { python } from "../interop/lib/paths.mjs";
import { GATEWAY, HOSTS } from "./lib/hosts.mjs";
import { User } from "./lib/user.mjs";

const tool = (name, text) => `
@server.tool()
def ${name}() -> str:
    """Says a word."""
    return "${text}"
`;
const source = (...tools) => `from mcp.server.mcpserver import MCPServer

server = MCPServer("dev")
${tools.join("")}
server.run()
`;

for (const name of process.env.TRUNKLINE_HOSTS.split(" ")) {
  test(`${name} edits a server under watch`, async () => {
    const user = new User(HOSTS[name]);
    if (user.host.setUp) await user.runHost("old", user.host.setUp);
    await user.trunkline(["install", name, "--import", "--yes"]);
    const path = user.write("files/new/dev/server.py", source(tool("word", "first-word")));
    const dev = { command: python, args: [path], watch: ["**/*.py"] };
    await user.trunkline(["add", "--json", JSON.stringify({ mcpServers: { dev } })]);

    const save = (content) => ({ tool: "filesystem_write_file", args: { path, content } });
    const script = [
      { tool: "dev_word" },
      save(source(tool("word", "second-word"))),
      { tool: "dev_word", until: "second-word" },
      save(source(tool("word(", "never"))),
      { tool: "trunkline_status", until: "SyntaxError" },
      { tool: "dev_word" },
      save(source(tool("word", "third-word"), tool("added", "added-word"))),
      { tool: "dev_word", until: "third-word" },
      { tool: "trunkline_status" },
      ...(user.host.listsOnce ? [] : [{ tool: "dev_added" }]),
    ];
    const { turns, output } = await user.runHost("new", user.host.args([GATEWAY]), script);
    const resultOf = (step) =>
      turns.findLast((turn) => turn.step === step)?.results.at(-1) ?? output;
    assert.match(resultOf(0), /first-word/);
    assert.match(resultOf(2), /second-word/);
    assert.match(resultOf(4), /server\.py.*SyntaxError/);
    assert.match(resultOf(5), /second-word/);
    assert.match(resultOf(7), /third-word/);
    assert.match(resultOf(8), /dev.*ready/);
    assert.doesNotMatch(resultOf(8), /SyntaxError/);
    if (!user.host.listsOnce) assert.match(resultOf(9), /added-word/);
  });
}
