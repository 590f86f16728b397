import { failure } from '../errors.js';
import type { Message } from '../fields.js';
import { count, object, objects, plainOrWhole, text } from './dialect.js';
import type { Dialect, Json } from './dialect.js';
import { instrument } from './instrument.js';

/** These come whole, and some servers repeat them in every chunk. Other text comes in pieces. */
const WHOLE = new Set(['role', 'id', 'type', 'name']);

function mergeDelta(target: Json, delta: Json): void {
  for (const [key, value] of Object.entries(delta)) {
    if (value == null || key === 'index' || key === '__proto__') continue;
    if (typeof value === 'string') {
      target[key] = WHOLE.has(key) ? value || target[key] : (text(target[key]) ?? '') + value;
    } else if (Array.isArray(value)) {
      const items = (target[key] ??= []) as Json[];
      for (const item of objects(value)) mergeDelta((items[count(item.index) ?? items.length] ??= {}), item);
    } else if (typeof value === 'object') {
      mergeDelta((target[key] ??= {}) as Json, object(value));
    } else {
      target[key] = value;
    }
  }
}

const isEmpty = (value: unknown): boolean => value == null || (Array.isArray(value) && value.length === 0);

function chatOutput(messages: Json[]): unknown {
  if (messages.length !== 1) return messages.length > 0 ? messages : undefined;
  const { role: _role, content, ...rest } = messages[0]!;
  return Object.values(rest).every(isEmpty) ? content : messages[0];
}

const chat: Dialect = {
  path: /\/chat\/completions$/,
  promptKeys: ['messages'],
  prompt: (request) => objects(request.messages) as (Message & Json)[],
  outcome(answer) {
    const choices = objects(answer.choices);
    const usage = object(answer.usage);
    return {
      output: chatOutput(choices.map((choice) => object(choice.message))),
      input_tokens: count(usage.prompt_tokens),
      output_tokens: count(usage.completion_tokens),
      cache_read_tokens: count(object(usage.prompt_tokens_details).cached_tokens),
      cache_write_tokens: count(object(usage.prompt_tokens_details).cache_write_tokens),
      reasoning_tokens: count(object(usage.completion_tokens_details).reasoning_tokens),
      attributes: { finish_reason: choices[0]?.finish_reason },
    };
  },
  assembler() {
    const choices: Json[] = [];
    return {
      answer: { choices },
      isComplete: false,
      add(chunk) {
        for (const key of ['id', 'model', 'usage']) if (chunk[key]) this.answer[key] = chunk[key];
        for (const { index, delta, finish_reason } of objects(chunk.choices)) {
          const choice = (choices[count(index) ?? 0] ??= { message: {} });
          mergeDelta(object(choice.message), object(delta));
          choice.finish_reason ??= finish_reason;
        }
        this.isComplete = choices.length > 0 && choices.every((choice) => choice.finish_reason);
      },
    };
  },
};

function responsesMessage(item: Json): Message & Json {
  const { type, call_id, output, ...rest } = item;
  if (typeof item.role === 'string') return { ...rest, role: item.role };
  if (type === 'function_call') return { role: 'assistant', tool_calls: [item] };
  if (type === 'function_call_output') return { ...rest, role: 'tool', content: output, tool_call_id: text(call_id) };
  return { role: text(type) ?? 'item', content: item };
}

const responses: Dialect = {
  path: /\/responses$/,
  promptKeys: ['instructions', 'input'],
  prompt: ({ instructions, input }) => [
    ...(instructions ? [{ role: 'system', content: instructions }] : []),
    ...(typeof input === 'string' ? [{ role: 'user', content: input }] : objects(input).map(responsesMessage)),
  ],
  outcome(answer) {
    const items = objects(answer.output);
    const parts = items.flatMap((item) => (item.type === 'message' ? objects(item.content) : [item]));
    const usage = object(answer.usage);
    const error = object(answer.error);
    return {
      ...(answer.status === 'failed' && failure(text(error.code) ?? 'failed', text(error.message) ?? '')),
      output: plainOrWhole(parts, items),
      input_tokens: count(usage.input_tokens),
      output_tokens: count(usage.output_tokens),
      cache_read_tokens: count(object(usage.input_tokens_details).cached_tokens),
      cache_write_tokens: count(object(usage.input_tokens_details).cache_write_tokens),
      reasoning_tokens: count(object(usage.output_tokens_details).reasoning_tokens),
      attributes: { finish_reason: object(answer.incomplete_details).reason ?? answer.status },
    };
  },
  assembler() {
    const output: Json[] = [];
    return {
      answer: { output },
      isComplete: false,
      add(event) {
        const at = count(event.output_index) ?? 0;
        if (event.response) {
          const response = object(event.response);
          this.answer = { ...response, output: objects(response.output).length > 0 ? response.output : output };
          this.isComplete = /^response\.(completed|incomplete|failed)$/.test(String(event.type));
        } else if (event.item) {
          output[at] = object(event.item);
        } else if (event.type === 'response.output_text.delta') {
          const parts = ((output[at] ??= { type: 'message' }).content ??= []) as Json[];
          mergeDelta((parts[count(event.content_index) ?? 0] ??= { type: 'output_text' }), { text: event.delta });
        } else if (event.type === 'response.function_call_arguments.delta') {
          mergeDelta((output[at] ??= { type: 'function_call' }), { arguments: event.delta });
        }
      },
    };
  },
};

/** Records each attempt at a Chat Completions or Responses call that this client makes. Returns the same client. */
export function wrapOpenAI<Client extends object>(client: Client, provider = 'openai'): Client {
  return instrument(client, provider, [chat, responses]);
}
