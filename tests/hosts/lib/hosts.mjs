// The real hosts: how a user sets each up, how it runs against the model, and its habits.

import { join } from "node:path";

import { packagesDir } from "../../interop/lib/paths.mjs";
import { MODEL_URL } from "./model.mjs";

/**
 * @typedef {import("../../interop/lib/servers.mjs").Entry & {secret?: string}} Entry `secret`
 *   names a variable that the server needs from the user's environment
 *
 * @typedef {object} Host
 * @property {"default" | "on-request"} group its folder in ../packages
 * @property {string} program a path in that group's `node_modules`
 * @property {(ids: string[]) => string[]} args for one unattended prompt with these servers
 * @property {string[]} [setUp] arguments to run it with once, beforehand
 * @property {Record<string, string>} env
 * @property {(servers: Record<string, Entry>) => Record<string, string>} files by path in HOME
 * @property {string} client how its `clientInfo.name` begins
 * @property {number} instructions how many characters of an entry's reach the model
 * @property {number} [maxMessageMib] it drops the connection at a larger message
 * @property {boolean} [listsOnce] it ignores `list_changed`
 */

/** The key of the entry that `trunkline install` writes. */
export const GATEWAY = "mux";

const KEY = "made-up-key";
const OPENAI_URL = `${MODEL_URL}/v1`;

const json = (value) => `${JSON.stringify(value, null, 2)}\n`;
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** Spells each secret as a reference in `env`. */
const referring = (servers, spell = (name) => `\${${name}}`) =>
  mapValues(servers, ({ secret, ...entry }) =>
    secret ? { ...entry, env: { ...entry.env, [secret]: spell(secret) } } : entry,
  );

function codexTable([id, { command, args, env = {}, secret }]) {
  const assign = ([key, value]) => `${key} = ${JSON.stringify(value)}`;
  const keys = { command, args, ...(secret && { env_vars: [secret] }) };
  const lines = [`[mcp_servers.${id}]`, ...Object.entries(keys).map(assign)];
  const variables = Object.entries(env).map(assign);
  if (variables.length > 0) lines.push(`[mcp_servers.${id}.env]`, ...variables);
  return `\n${lines.join("\n")}\n`;
}

const CODEX_SETTINGS = `model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[features]
plugins = false
apps = false

[model_providers.mock]
name = "mock"
base_url = "${OPENAI_URL}"
env_key = "MOCK_KEY"
wire_api = "responses"
`;

/** @type {Record<string, Host>} by the name that `trunkline install` takes */
export const HOSTS = {
  gemini: {
    group: "default",
    program: ".bin/gemini",
    args: () => ["--model", "gemini-2.5-flash", "--yolo", "--prompt", "go"],
    env: { GEMINI_API_KEY: KEY, GOOGLE_GEMINI_BASE_URL: MODEL_URL },
    files: (servers) => ({
      ".gemini/settings.json": json({
        security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        model: { disableLoopDetection: true },
        mcpServers: referring(servers),
      }),
    }),
    client: "gemini-cli-mcp-client",
    instructions: Infinity,
    maxMessageMib: 10,
  },

  codex: {
    group: "default",
    program: ".bin/codex",
    args: (ids) => [
      ...ids.map((id) => `--config=mcp_servers.${id}.default_tools_approval_mode="approve"`),
      // Codex waits only for a required server. For the gateway, `install` must see to that.
      ...ids.filter((id) => id !== GATEWAY).map((id) => `--config=mcp_servers.${id}.required=true`),
      "exec",
      "go",
    ],
    env: { MOCK_KEY: KEY },
    files: (servers) => ({
      ".codex/config.toml": CODEX_SETTINGS + Object.entries(servers).map(codexTable).join(""),
    }),
    client: "codex-mcp-client",
    instructions: Infinity,
    maxMessageMib: 8,
    listsOnce: true,
  },

  opencode: {
    group: "default",
    program: `opencode-linux-${process.arch}/bin/opencode`,
    args: () => ["run", "--title", "test", "go"],
    env: {
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      OPENCODE_DISABLE_CLAUDE_CODE: "1",
      npm_config_offline: "true",
    },
    files: (servers) => ({
      ".config/opencode/opencode.json": json({
        autoupdate: false,
        share: "disabled",
        model: "mock/mock",
        enabled_providers: ["mock"],
        provider: {
          mock: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: OPENAI_URL, apiKey: KEY },
            models: { mock: { tool_call: true } },
          },
        },
        mcp: mapValues(
          referring(servers, (name) => `{env:${name}}`),
          ({ command, args, env }) => ({
            type: "local",
            command: [command, ...args],
            environment: env,
          }),
        ),
      }),
    }),
    client: "opencode",
    instructions: Infinity,
  },

  qwen: {
    group: "on-request",
    program: ".bin/qwen",
    args: () => ["--yolo", "--prompt", "go"],
    env: { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: OPENAI_URL, OPENAI_MODEL: "mock" },
    files: (servers) => ({
      ".qwen/settings.json": json({
        security: { auth: { selectedType: "openai" } },
        general: { enableAutoUpdate: false },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        tools: { toolSearch: { enabled: false } },
        model: { skipLoopDetection: true },
        memory: { enableManagedAutoMemory: false },
        mcpServers: referring(servers),
      }),
    }),
    client: "qwen-cli-mcp-client",
    instructions: Infinity,
    maxMessageMib: 10,
    listsOnce: true,
  },

  copilot: {
    group: "on-request",
    program: ".bin/copilot",
    args: () => ["--allow-all-tools", "--no-auto-update", "--disable-builtin-mcps", "-p", "go"],
    env: {
      COPILOT_OFFLINE: "true",
      COPILOT_PROVIDER_BASE_URL: OPENAI_URL,
      COPILOT_PROVIDER_API_KEY: KEY,
      COPILOT_MODEL: "mock",
    },
    files: (servers) => ({ ".copilot/mcp-config.json": json({ mcpServers: referring(servers) }) }),
    client: "copilot-cli",
    instructions: 0,
  },

  cline: {
    group: "on-request",
    program: `@cline/cli-linux-${process.arch}/bin/cline`,
    setUp: ["auth", "-p", "openai-compatible", "-k", KEY, "-m", "mock", "-b", OPENAI_URL],
    args: () => ["--act", "--auto-approve", "true", "go on"],
    env: {
      CLINE_NO_AUTO_UPDATE: "1",
      CLINE_TELEMETRY_DISABLED: "1",
      // Otherwise a process of Cline's own stays.
      CLINE_SESSION_BACKEND_MODE: "local",
    },
    files: (servers) => ({
      // It expands no variables, and passes all of them on.
      ".cline/data/settings/cline_mcp_settings.json": json({
        mcpServers: mapValues(servers, ({ command, args, env }) => ({ command, args, env })),
      }),
      ".cline/data/settings/global-settings.json": json({
        telemetryOptOut: true,
        autoUpdateEnabled: false,
      }),
    }),
    client: "@cline/core",
    instructions: 0,
    listsOnce: true,
  },

  "claude-code": {
    group: "on-request",
    program: `@anthropic-ai/claude-code-linux-${process.arch}/claude`,
    args: (ids) => ["--print", "go", "--allowedTools", ...ids.map((id) => `mcp__${id}`)],
    env: {
      ANTHROPIC_API_KEY: KEY,
      ANTHROPIC_BASE_URL: MODEL_URL,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_ERROR_REPORTING: "1",
      DISABLE_TELEMETRY: "1",
      ENABLE_TOOL_SEARCH: "false",
      // Otherwise the first turn waits 2 s for servers, and a busy machine takes longer.
      MCP_CONNECTION_NONBLOCKING: "0",
      MCP_CONNECT_TIMEOUT_MS: "30000",
    },
    files: (servers) => ({ ".claude.json": json({ mcpServers: referring(servers) }) }),
    client: "claude-code",
    instructions: 4096,
    maxMessageMib: 16,
  },
};

/**
 * @param {Host} host
 * @returns {string} the folder that its `node_modules` is installed in
 */
export function installDir(host) {
  return join(packagesDir, "hosts", host.group);
}
