// A user moves a real host's servers behind the gateway, works in new projects, and goes back.
// What counts is what the model receives.
//
//   TRUNKLINE_HOSTS   the hosts' names, which run.mjs sets

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { connect } from "../interop/lib/client.mjs";
import { GATEWAY, HOSTS } from "./lib/hosts.mjs";
import { isNameOf } from "./lib/model.mjs";
import { TOKEN, User } from "./lib/user.mjs";

const [KIB, MIB] = [1024, 1024 * 1024];
/** Longer than the gateway waits by default, for a host that lists again. */
const VERY_SLOW_MS = 10_000;
/** Longer than Codex waits for a server that is not required. */
const SLOW_MS = 2_000;

/** None of these hosts can call it, and the gateway hides it from those of the modern era. */
const TASK_ONLY_TOOL = "everything_simulate-research-query";
const WHOAMI = { tool: "slow_whoami" };

for (const name of process.env.TRUNKLINE_HOSTS.split(" ")) {
  test(name, async (t) => {
    const host = HOSTS[name];
    const user = new User(host);
    if (host.setUp) await user.runHost("old", host.setUp);
    const servers = await describeServers(t, user);
    const direct = await prompt(user, "old", Object.keys(servers), { whoami: WHOAMI });
    assertHasTools(direct.first, toolsOf(servers));
    assertIncludes(direct.results.whoami, `token=${TOKEN};`);
    // A server may have more tools for this host than for a client with no capabilities.
    const tools = offeredTools(direct.first, Object.keys(servers)).filter(
      (tool) => !isNameOf(tool, TASK_ONLY_TOOL),
    );

    const { stderr } = await user.trunkline(["install", name, "--import", "--yes"]);

    await t.test("in a new folder after the import", async (t) => {
      for (const path of Object.keys(host.files({}))) {
        const file = readFileSync(user.path("home", path), "utf8");
        assert.ok(!file.includes("slow.mjs") && !file.includes(TOKEN), `${file}\n${stderr}`);
      }
      await inNewFolder(t, user, servers, tools);
    });

    await t.test("with nothing cached, the first turn has every tool", async () => {
      rmSync(user.path("home/.cache/trunkline"), { recursive: true });
      user.delaySlowServer(host.listsOnce ? VERY_SLOW_MS : SLOW_MS);
      const { first, results } = await prompt(user, "cold", [GATEWAY], { whoami: WHOAMI });
      assertHasTools(first, behindGateway(tools));
      // Instructions come with the handshake, which cannot wait for the slow server.
      if (host.listsOnce && host.instructions > 0) {
        assertHasInstructions(first, host, servers, ["everything"]);
      }
      assertIncludes(results.whoami, `token=${TOKEN};`);
    });

    await t.test("after uninstall, the host runs its servers itself", async () => {
      user.delaySlowServer(0);
      await user.trunkline(["uninstall", name, "--yes"]);
      const { first, results } = await prompt(user, "old", Object.keys(servers), {
        whoami: WHOAMI,
      });
      assertHasTools(first, toolsOf(servers));
      assert.deepEqual(offeredTools(first, [GATEWAY]), []);
      assert.equal(whoami(results.whoami), whoami(direct.results.whoami));
    });
  });
}

/** One run of the host through the gateway, and all that must hold for it. */
async function inNewFolder(t, user, servers, tools) {
  const { host, delayFile } = user;
  const limit = (host.maxMessageMib ?? 10) * MIB;
  // It starts only after the model's first call, so the first turn can only come from the cache.
  user.delaySlowServer(Infinity);
  const { first, results, survivors } = await prompt(user, "new", [GATEWAY], {
    move: {
      tool: "filesystem_move_file",
      args: { source: delayFile, destination: `${delayFile}.moved` },
    },
    whoami: WHOAMI,
    under: { tool: "slow_large", args: { bytes: limit - 128 * KIB } },
    over: { tool: "slow_large", args: { bytes: limit + KIB } },
    sum: { tool: "everything_get-sum", args: { a: 20, b: 22 } },
    linger: { tool: "slow_linger" },
  });

  await t.test("the first turn has every tool", () => {
    assertHasTools(first, behindGateway(tools));
  });

  if (host.instructions > 0) {
    await t.test("the first turn has every server's instructions", () => {
      assertHasInstructions(first, host, servers, ["everything", "slow"]);
    });
  }

  await t.test("a call's result arrives", () => {
    assertIncludes(results.move, "Successfully moved");
  });

  await t.test("a server has the user's variable, the project and the host's name", () => {
    assertIncludes(results.whoami, `token=${TOKEN};`);
    assertIncludes(results.whoami, `folder=${join(user.projects, "new")};`);
    assert.match(results.whoami, new RegExp(`client=[^;]*${host.client}`));
  });

  await t.test("only a reply that is too large for the host fails, and it fails alone", () => {
    assertIncludes(results.under, "A large reply.");
    assertIncludes(results.over, host.maxMessageMib ? "maxHostMessageBytes" : "A large reply.");
    assertIncludes(results.sum, "is 42");
  });

  await t.test("nothing outlives the host, not even a server that ignores SIGTERM", () => {
    assertIncludes(results.linger, "Lingering.");
    assert.deepEqual(survivors, []);
  });

  await t.test("the transcript has one start of each server, and no crash", async () => {
    const { stdout } = await user.trunkline(["transcript", "show", "--json"]);
    const records = stdout.trimEnd().split("\n").map(JSON.parse);
    assert.ok(
      records.some(({ exposedName }) => exposedName === WHOAMI.tool),
      "not the host's run",
    );
    const starts = records.filter(({ type, server }) => type === "start" && server in servers);
    assert.deepEqual(starts.map(({ server }) => server).sort(), Object.keys(servers).sort());
    const crashed = ({ type, expected }) => type === "failure" || (type === "exit" && !expected);
    assert.deepEqual(records.filter(crashed), []);
  });
}

/**
 * Has the model make `calls` in order.
 * @param {User} user
 * @param {string} project
 * @param {string[]} ids the entries of the host's file
 * @param {Record<string, import("./lib/model.mjs").Step>} calls by a label
 * @returns the first turn, each call's result by its label, and what outlived the host
 */
async function prompt(user, project, ids, calls) {
  const script = Object.values(calls);
  const { turns, output, survivors } = await user.runHost(project, user.host.args(ids), script);
  assert.ok(turns.length > 0, `the model was never asked:\n${output}`);
  // A host may shorten older results, so each is taken from the turn that brought it.
  const resultOf = (index) => turns.find(({ results }) => results[index])?.results[index];
  const results = Object.keys(calls).map((label, index) => [label, resultOf(index) ?? "no call"]);
  return { first: turns[0], results: Object.fromEntries(results), survivors };
}

/** Asks each server for its tools' names and its instructions, with no host and no gateway. */
async function describeServers(t, user) {
  const described = Object.entries(user.servers).map(async ([id, entry]) => {
    const client = await connect(t, user, { entry });
    const { tools } = await client.listTools();
    const instructions = client.getInstructions();
    await client.close();
    return [id, { tools: tools.map(({ name }) => `${id}_${name}`), instructions }];
  });
  return Object.fromEntries(await Promise.all(described));
}

function toolsOf(servers) {
  return Object.values(servers).flatMap(({ tools }) => tools);
}

function behindGateway(tools) {
  return tools.map((tool) => `${GATEWAY}_${tool}`);
}

/** The tools of these entries in a turn, less the host's own prefix. */
function offeredTools(turn, ids) {
  const ofEntry = new RegExp(`^(?:mcp_+)?((?:${ids.join("|")})[-_].*)`);
  return turn.tools.flatMap((name) => name.match(ofEntry)?.[1] ?? []);
}

function whoami(result) {
  return result.match(/client=.*folder=[^;]*;/)[0];
}

function assertHasTools(turn, tools) {
  const missing = tools.filter((tool) => !turn.tools.some((name) => isNameOf(name, tool)));
  assert.deepEqual(missing, [], `missing: ${missing}\noffered: ${turn.tools}`);
}

/** Each server of `ids` must have at least an equal share of what the host passes on. */
function assertHasInstructions(turn, host, servers, ids) {
  const share = host.instructions / Object.keys(servers).length;
  for (const id of ids) {
    const lines = servers[id].instructions.slice(0, share).split("\n");
    for (const line of lines) assertIncludes(turn.request, JSON.stringify(line).slice(1, -1));
  }
}

function assertIncludes(text, part) {
  assert.ok(text.includes(part), `"${part}" is not in: ${text.slice(0, 1000)}`);
}
