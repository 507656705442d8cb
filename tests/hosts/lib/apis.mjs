// The model APIs that hosts speak: how to read a request, and how to stream a reply.

/**
 * @typedef {{name: string, namespace?: string}} Tool
 * @typedef {Tool & {id: string, args: object}} Call
 * @typedef {object} Api
 * @property {RegExp} path
 * @property {(request: object) => Tool[]} tools the tools on offer
 * @property {(request: object) => unknown[]} results the result of each call so far
 * @property {(call?: Call) => object[]} reply the events of a call or, with none, of a last word
 */

const LAST_WORD = "Done.";

/** @type {Api} */
const gemini = {
  path: /:streamGenerateContent/,
  tools: ({ tools = [] }) => tools.flatMap((group) => group.functionDeclarations ?? []),
  results: ({ contents }) =>
    contents.flatMap(({ parts }) => parts).flatMap((part) => part.functionResponse?.response ?? []),
  reply(call) {
    const part = call
      ? { functionCall: { name: call.name, args: call.args } }
      : { text: LAST_WORD };
    return [{ candidates: [{ finishReason: "STOP", content: { role: "model", parts: [part] } }] }];
  },
};

/** @type {Api} */
const responses = {
  path: /^\/v1\/responses/,
  tools: ({ tools = [] }) =>
    tools
      .flatMap((tool) => tool.tools?.map(({ name }) => ({ name, namespace: tool.name })) ?? tool)
      .filter(({ name }) => name),
  results: ({ input }) =>
    input.filter(({ type }) => type === "function_call_output").map(({ output }) => output),
  reply(call) {
    const item = call
      ? {
          type: "function_call",
          call_id: call.id,
          namespace: call.namespace,
          name: call.name,
          arguments: JSON.stringify(call.args),
        }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: LAST_WORD }] };
    return [
      { type: "response.created", response: { id: "reply" } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id: "reply" } },
    ];
  },
};

/** @type {Api} */
const chat = {
  path: /^\/v1\/chat\/completions/,
  tools: ({ tools = [] }) => tools.flatMap((tool) => tool.function ?? []),
  results: ({ messages }) =>
    messages.filter(({ role }) => role === "tool").map(({ content }) => content),
  reply(call) {
    const chunk = (choice) => ({
      id: "reply",
      object: "chat.completion.chunk",
      model: "mock",
      choices: [{ index: 0, ...choice }],
    });
    const called = call && { name: call.name, arguments: JSON.stringify(call.args) };
    const delta = call
      ? { tool_calls: [{ index: 0, id: call.id, type: "function", function: called }] }
      : { content: LAST_WORD };
    const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
    return [
      chunk({ delta: { role: "assistant", ...delta } }),
      { ...chunk({ delta: {}, finish_reason: call ? "tool_calls" : "stop" }), usage },
    ];
  },
};

/** @type {Api} */
const messages = {
  path: /^\/v1\/messages(\?|$)/,
  tools: ({ tools = [] }) => tools,
  results: ({ messages }) =>
    messages
      .flatMap(({ content }) => content)
      .filter(({ type }) => type === "tool_result")
      .map(({ content }) => content),
  reply(call) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const message = { id: `reply_${call?.id}`, type: "message", role: "assistant", model: "mock" };
    const block = call
      ? { type: "tool_use", id: call.id, name: call.name, input: {} }
      : { type: "text", text: "" };
    const delta = call
      ? { type: "input_json_delta", partial_json: JSON.stringify(call.args) }
      : { type: "text_delta", text: LAST_WORD };
    return [
      { type: "message_start", message: { ...message, content: [], usage } },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

export const APIS = [gemini, responses, chat, messages];
