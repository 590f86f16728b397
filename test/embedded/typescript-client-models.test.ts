import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { builtClient, recorded } from '../../clients/typescript/test/built.js';
import { json, scriptedModel, silence, stream } from '../../clients/typescript/test/scripted-model.js';
import { useServer } from '../support/server.js';

const server = useServer();
const causelog = await import(await builtClient());
const model = await scriptedModel();
const spillDir = mkdtempSync(join(tmpdir(), 'causelog-client-'));
const openai = causelog.wrapOpenAI(new OpenAI({ baseURL: `${model.url}/v1`, apiKey: 'fake' }));
const anthropic = causelog.wrapAnthropic(new Anthropic({ baseURL: model.url, apiKey: 'fake' }));

beforeAll(() => causelog.configure({ url: server.url, apiKey: server.key, spillDir }));
afterAll(() => {
  model.close();
  rmSync(spillDir, { recursive: true });
});

/** Runs the body in a session. Each of the `calls` is a start and its end, merged. */
async function record(replies, body) {
  model.replies.splice(0, Infinity, ...replies);
  const session = causelog.startSession('goal');
  const result = await session.run(body).catch((error) => error);
  let events;
  await expect
    .poll(
      async () => {
        await causelog.flush();
        ({ events } = await recorded(server, session.id));
        return events.filter((event) => event.event_type === 'llm.ended').length;
      },
      { timeout: 20_000 },
    )
    .toBe(replies.length);
  const calls = new Map();
  for (const { attributes, causes, ...event } of events.slice(1)) {
    const call = calls.get(event.step_id) ?? { status: 'ok', attributes: {}, causes };
    Object.assign(call.attributes, attributes);
    calls.set(
      event.step_id,
      Object.assign(call, Object.fromEntries(Object.entries(event).filter(([, value]) => value != null))),
    );
  }
  return { result, calls: [...calls.values()] };
}

async function take(events, count = Infinity) {
  const taken = [];
  for await (const event of await events) if (taken.push(event) >= count) break;
  return taken;
}

const messages = [{ role: 'user', content: 'Hi' }];

describe('Chat Completions', () => {
  const usage = {
    prompt_tokens: 1000,
    completion_tokens: 200,
    prompt_tokens_details: { cached_tokens: 900 },
    completion_tokens_details: { reasoning_tokens: 80 },
  };
  const message = { role: 'assistant', content: 'Olá😀', refusal: null, annotations: [] };
  const completion = { id: 'c1', model: 'gpt-x-0101', choices: [{ message, finish_reason: 'stop' }], usage };
  const chunk = (delta, finish_reason = null) => ({
    model: 'gpt-x-0101',
    choices: [{ index: 0, delta, finish_reason }],
  });
  const words = [chunk({ role: 'assistant', content: 'Olá' }), chunk({ content: '😀' })];
  const ending = [chunk({}, 'stop'), { choices: [], usage }];
  const ask = (extra = {}, options = {}) =>
    openai.chat.completions.create({ model: 'gpt-x', messages, ...extra }, options);
  const whole = {
    status: 'ok',
    provider: 'openai',
    model_requested: 'gpt-x',
    model_served: 'gpt-x-0101',
    messages,
    output: 'Olá😀',
    input_tokens: 1000,
    cache_read_tokens: 900,
    output_tokens: 200,
    reasoning_tokens: 80,
  };

  it("records a call, and leaves the SDK's result as it is", async () => {
    const { result, calls } = await record([json(completion)], () =>
      ask({ temperature: 0, metadata: { api_key: 'fake' } }).withResponse(),
    );
    expect(result.data).toEqual(completion);
    expect(result.response.url).toBe(`${model.url}/v1/chat/completions`);
    expect(calls).toMatchObject([whole]);
    expect(calls[0].attributes).toMatchObject({
      'param.temperature': '0',
      'param.metadata': '{"api_key":"[REDACTED:secret]"}',
      finish_reason: 'stop',
    });
  });

  it("records each of the SDK's own retries", async () => {
    const replies = [
      json({ error: { message: 'Slow down' } }, 429),
      silence,
      (response) => response.destroy(),
      json(completion),
    ];
    const patient = causelog.wrapOpenAI(openai.withOptions({ maxRetries: 3, timeout: 2000 }));
    const { calls } = await record(replies, () => patient.chat.completions.create({ model: 'gpt-x', messages }));
    expect(calls).toMatchObject([
      { status: 'error', error_type: 'rate_limit', error_message: 'Slow down', causes: [] },
      { status: 'error', error_type: 'timeout', causes: [{ kind: 'retry_of', step_id: calls[0].step_id }] },
      { status: 'error', error_message: expect.stringContaining('fetch failed') },
      { ...whole, attributes: { attempt: '4' }, causes: [{ kind: 'retry_of', step_id: calls[2].step_id }] },
    ]);
  });

  it("names an overflow, and throws the SDK's error", async () => {
    const error = { code: 'context_length_exceeded', message: 'Too long' };
    const { result, calls } = await record([json({ error }, 400)], ask);
    expect(result).toBeInstanceOf(OpenAI.BadRequestError);
    expect(result.message).toContain('Too long');
    expect(calls).toMatchObject([{ status: 'error', error_type: 'context_overflow' }]);
  });

  it("tells the caller's abort from a timeout", async () => {
    const controller = new AbortController();
    const { result, calls } = await record([() => controller.abort()], () => ask({}, { signal: controller.signal }));
    expect(result).toBeInstanceOf(OpenAI.APIUserAbortError);
    expect(calls).toMatchObject([{ status: 'cancelled' }]);
  });

  it('records a stream, also one that is never read', async () => {
    const events = [...words, ...ending];
    const { result, calls } = await record([stream(events), stream(events)], async () => {
      await ask({ stream: true });
      return take(ask({ stream: true }));
    });
    expect(result).toEqual(events);
    expect(calls).toMatchObject([whole, whole]);
  });

  it("assembles streamed tool calls as the SDK's helper does", async () => {
    const part = (index, rest) => chunk({ role: 'assistant', tool_calls: [{ index, ...rest }] });
    const events = [
      part(0, { id: 'a', type: 'function', function: { name: 'find', arguments: '{"q"' } }),
      part(0, { function: { arguments: ':1}' } }),
      part(1, { id: 'b', type: 'function', function: { name: 'book', arguments: '{}' } }),
      chunk({}, 'tool_calls'),
    ];
    const { result, calls } = await record([stream(events)], () =>
      openai.chat.completions.stream({ model: 'gpt-x', messages }).finalMessage(),
    );
    expect(JSON.parse(calls[0].output).tool_calls).toEqual(result.tool_calls);
    expect(calls[0].input_tokens).toBeUndefined();
  });

  it('keeps what came of a stream that is left, broken or cut short', async () => {
    const replies = [
      stream(words, 'hang'),
      stream(words, 'break'),
      stream(words),
      stream([...words, { error: { message: 'Oops' } }]),
    ];
    const { result, calls } = await record(replies, async () => {
      const outcomes = [];
      for (const count of [2, 9, 9, 9]) {
        outcomes.push(
          await take(ask({ stream: true }), count).then(
            ({ length }) => length,
            ({ message }) => message,
          ),
        );
      }
      return outcomes;
    });
    expect(result).toEqual([2, 'terminated', 2, 'Oops']);
    expect(calls).toMatchObject([
      { status: 'cancelled', output: 'Olá😀' },
      { status: 'error', output: 'Olá😀' },
      { status: 'error', output: 'Olá😀', error_type: 'incomplete_stream' },
      { status: 'error', output: 'Olá😀', error_message: 'Oops' },
    ]);
  });
});

describe('Responses', () => {
  const item = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Olá', annotations: [] }] };
  const usage = { input_tokens: 10, output_tokens: 4, input_tokens_details: { cached_tokens: 6 } };
  const response = { object: 'response', model: 'gpt-x-0101', status: 'completed', output: [item], usage };
  const beginning = [
    { type: 'response.created', response: { ...response, status: 'in_progress', output: [], usage: null } },
    { type: 'response.output_item.added', output_index: 0, item: { ...item, content: [] } },
    { type: 'response.output_text.delta', output_index: 0, content_index: 0, delta: 'Ol' },
  ];
  const whole = { status: 'ok', output: 'Olá', model_served: 'gpt-x-0101', input_tokens: 10, cache_read_tokens: 6 };

  it('records instructions, items and the answer', async () => {
    const toolCall = { type: 'function_call', call_id: 'a', name: 'find', arguments: '{}' };
    const input = [...messages, toolCall, { type: 'function_call_output', call_id: 'a', output: 'found' }];
    const { result, calls } = await record([json(response)], () =>
      openai.responses.create({ model: 'gpt-x', instructions: 'Be brief', input }),
    );
    expect(result.output_text).toBe('Olá');
    expect(calls).toMatchObject([whole]);
    expect(calls[0].messages).toMatchObject([
      { role: 'system', content: 'Be brief' },
      ...messages,
      { role: 'assistant', tool_calls: JSON.stringify([toolCall]) },
      { role: 'tool', content: 'found', tool_call_id: 'a' },
    ]);
  });

  it('records streams that complete, are left and fail', async () => {
    const failed = { ...response, status: 'failed', error: { code: 'server_error', message: 'Oops' } };
    const replies = [
      stream([...beginning, { type: 'response.completed', response }]),
      stream(beginning, 'hang'),
      stream([...beginning, { type: 'response.failed', response: failed }]),
    ];
    const { calls } = await record(replies, async () => {
      for (const count of [4, 3, 9])
        await take(openai.responses.create({ model: 'gpt-x', input: 'Hi', stream: true }), count);
    });
    expect(calls).toMatchObject([
      { ...whole, messages },
      { status: 'cancelled', output: 'Ol' },
      { status: 'error', error_type: 'server_error' },
    ]);
  });
});

describe('Anthropic', () => {
  const usage = { input_tokens: 50, cache_read_input_tokens: 900, cache_creation_input_tokens: 50, output_tokens: 20 };
  const message = {
    type: 'message',
    role: 'assistant',
    model: 'claude-x-0101',
    content: [{ type: 'text', text: 'Olá' }],
    usage,
  };
  const request = { model: 'claude-x', max_tokens: 100, system: 'Be brief', messages };
  const tokens = { input_tokens: 1000, cache_read_tokens: 900, cache_write_tokens: 50, output_tokens: 20 };
  const beginning = [
    { type: 'message_start', message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'Olá' } },
  ];

  it('records retries and a timeout, and counts cached tokens as input', async () => {
    const overloaded = json({ type: 'error', error: { type: 'overloaded_error', message: 'Busy' } }, 529);
    const { result, calls } = await record([overloaded, silence, json(message)], () =>
      anthropic.messages.create(request, { timeout: 2000 }),
    );
    expect(result).toEqual(message);
    expect(calls).toMatchObject([
      { status: 'error', error_type: 'overloaded_error', error_message: 'Busy' },
      { status: 'error', error_type: 'timeout' },
      {
        ...tokens,
        provider: 'anthropic',
        model_requested: 'claude-x',
        model_served: 'claude-x-0101',
        messages: [{ role: 'system', content: 'Be brief' }, ...messages],
        output: 'Olá',
        attributes: { 'param.max_tokens': '100' },
        causes: [{ kind: 'retry_of', step_id: calls[1].step_id }],
      },
    ]);
  });

  it("assembles a stream as the SDK's helper does", async () => {
    const events = [
      ...beginning,
      { type: 'content_block_stop', index: 0 },
      { type: 'content_block_start', index: 1, content_block: { type: 'tool_use', id: 'a', name: 'find', input: {} } },
      ...['{"q"', ':1}'].map((partial_json) => ({
        type: 'content_block_delta',
        index: 1,
        delta: { type: 'input_json_delta', partial_json },
      })),
      { type: 'content_block_stop', index: 1 },
      { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 20, input_tokens: null } },
      { type: 'message_stop' },
    ];
    const { result, calls } = await record([stream(events)], () => anthropic.messages.stream(request).finalMessage());
    expect(calls).toMatchObject([{ ...tokens, status: 'ok', attributes: { finish_reason: 'tool_use' } }]);
    expect(JSON.parse(calls[0].output)).toEqual(result.content);
  });

  it('keeps the input tokens of a stream that is left, and invents no output tokens', async () => {
    const { calls } = await record([stream(beginning, 'hang')], () =>
      take(anthropic.messages.create({ ...request, stream: true }), 3),
    );
    expect(calls).toMatchObject([{ status: 'cancelled', output: 'Olá', input_tokens: 1000 }]);
    expect(calls[0].output_tokens).toBeUndefined();
  });
});
