import { describe, expect, test } from 'vitest';
import { formatTime, stringifyJson } from '#lib/events';
import { read } from './read.js';
import { call, chat, completion, jsonl, samples } from './samples.js';

describe('message lists', () => {
  test('calls meet their results by id, and the record labels the session', async () => {
    const result = await read(samples.messages);
    const tools = result.steps('tool');
    expect(tools).toMatchObject([
      { input: '{"bed":1}', status: 'ok', output: 'watered' },
      { input: '{"bed":9}', status: 'error', error_message: 'Error: there is no bed 9' },
    ]);
    expect(
      result
        .steps('llm')[1]
        .causes.map(({ step_id }) => step_id)
        .sort(),
    ).toEqual(tools.map(({ step_id }) => step_id));
    expect(result.of('session.started')).toMatchObject([
      { name: chat[1].content, agent: 'assistant', attributes: { task_id: '3', trial: '1', reward: '0' } },
    ]);
    expect(result.of('session.ended')).toMatchObject([{ status: 'error', output: chat[5].content }]);
    expect(result.of('message')).toHaveLength(chat.length);
  });

  test('each turn holds what was new in its prompt, so that together they hold it once', async () => {
    const turns = (await read(samples.messages)).steps('llm');
    expect(turns.flatMap(({ messages }) => messages).map(({ role }) => role)).toEqual(
      chat.slice(0, 5).map(({ role }) => role),
    );
    expect(turns[1].attributes.earlier_messages).toBe('2');
  });

  test.each([
    ['a bare list', JSON.stringify(chat, null, 1), 1],
    ['a message a line', jsonl(...chat), 1],
    ['two chats, a message a line', jsonl(...chat, ...chat), 2],
    ['a list a line', jsonl(chat, chat), 2],
    ['a list of lists', JSON.stringify([chat, chat], null, 1), 2],
    ['documents in a row', JSON.stringify(chat, null, 1).repeat(2), 2],
    ['a record a line', jsonl({ messages: chat }, { messages: chat }), 2],
    ['records in a wrapper', JSON.stringify({ runs: [{ log: chat }, { log: chat }] }), 2],
  ])('%s', async (_shape, text, sessions) => {
    const result = await read(text);
    expect(result.problems).toEqual([]);
    expect(result.sessions).toHaveLength(sessions);
    expect(result.steps('tool')).toHaveLength(2 * sessions);
    expect(result.steps('llm')).toHaveLength(2 * sessions);
  });

  test('a reused call id, and an entry that is no message', async () => {
    const round = (output) => [
      { role: 'assistant', tool_calls: [call('same', 'count', {})] },
      { role: 'tool', tool_call_id: 'same', content: output },
    ];
    const result = await read(jsonl({ messages: [...round('1'), 7, ...round('2')] }));
    expect(result.steps('tool').map(({ output }) => output)).toEqual(['1', '2']);
    expect(result.problems).toMatchObject([{ message: expect.stringContaining('entry 3') }]);
  });

  test("Anthropic's blocks, and the items of OpenAI's Responses API", async () => {
    const usage = { input_tokens: 10, cache_read_input_tokens: 90, output_tokens: 3 };
    const blocks = [
      { role: 'user', content: [{ type: 'text', text: 'Water.' }] },
      {
        role: 'assistant',
        usage,
        content: [
          { type: 'thinking', thinking: 'Hm.' },
          { type: 'tool_use', id: 'a', name: 'water', input: { bed: 1 } },
        ],
      },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: 'dry', is_error: true }] },
    ];
    const items = [
      { role: 'user', content: 'Water.' },
      { type: 'function_call', call_id: 'a', name: 'water', arguments: '{"bed":1}' },
      { type: 'function_call_output', call_id: 'a', output: 'Error: dry' },
    ];
    const result = await read(jsonl(blocks, items));
    expect(result.steps('tool')).toMatchObject(
      [1, 2].map(() => ({ name: 'water', input: '{"bed":1}', status: 'error' })),
    );
    expect(result.steps('llm')[0]).toMatchObject({ input_tokens: 100, cache_read_tokens: 90 });
    expect(result.of('thought')).toMatchObject([{ output: 'Hm.' }]);
  });

  test("a logged call's response is its last turn, and a record's total is counted once", async () => {
    const usage = { prompt_tokens: 7, completion_tokens: 2 };
    const response = { model: 'served', usage, choices: [{ message: { role: 'assistant', content: 'Done.' } }] };
    const result = await read(
      jsonl(
        { model: 'asked', messages: chat.slice(0, 2), response, usage },
        { request: { messages: chat.slice(0, 2) }, response },
        { messages: chat, usage },
      ),
    );
    expect(result.steps('llm')[0]).toMatchObject({ output: 'Done.', model_requested: 'asked', model_served: 'served' });
    expect(result.events.flatMap(({ input_tokens }) => input_tokens ?? [])).toEqual([7, 7, 7]);
  });

  test("in AutoGen's histories names tell who spoke, not roles", async () => {
    const result = await read(
      jsonl({
        chat_history: [
          { role: 'assistant', name: 'user_proxy', content: 'Count the beds.' },
          { role: 'user', name: 'coder', content: '```sh\nls beds\n```' },
          { role: 'assistant', name: 'user_proxy', content: 'exitcode: 0 (execution succeeded)\nCode output: 1' },
          { role: 'user', name: 'critic', content: 'One bed.' },
        ],
      }),
    );
    expect(result.steps('llm').map(({ agent }) => agent)).toEqual(['coder', 'critic']);
    expect(result.steps('tool')).toMatchObject([{ name: 'execute_code', input: 'ls beds\n', status: 'ok' }]);
    expect(result.of('session.started')).toMatchObject([{ name: 'Count the beds.', agent: 'coder' }]);
  });

  test("AutoGen 0.4's messages keep their times, unless one is missing", async () => {
    const messages = [
      { source: 'user', type: 'TextMessage', content: 'Water.' },
      {
        source: 'lead',
        type: 'ToolCallRequestEvent',
        content: [{ id: 'a', name: 'water', arguments: '{}' }],
        models_usage: { prompt_tokens: 4 },
      },
      { source: 'lead', type: 'ToolCallExecutionEvent', content: [{ call_id: 'a', content: 'wet', is_error: false }] },
      { source: 'lead', type: 'ToolCallSummaryMessage', content: 'wet', tool_calls: [{ id: 'a', name: 'water' }] },
      { source: 'lead', type: 'ThoughtEvent', content: 'Nothing is left.' },
      { source: 'lead', type: 'HandoffMessage', target: 'user', content: 'Over to you.' },
    ].map((message, index) => ({ ...message, created_at: `2026-05-04T08:00:0${index}Z` }));
    const result = await read(jsonl({ messages }));
    expect(result.of('tool.ended')[0].timestamp - result.of('tool.started')[0].timestamp).toBe(1_000_000n);
    expect(result.steps('llm')).toMatchObject([{ input_tokens: 4 }]);
    expect(result.of('handoff')).toMatchObject([{ agent: 'lead', attributes: { recipient: 'user' } }]);
    expect(result.steps('tool')).toHaveLength(1);
    const state = { agent_states: { lead: { messages }, manager: { message_thread: messages } } };
    expect((await read(jsonl(state))).sessions).toHaveLength(1);
    const gappy = await read(jsonl({ messages: [...messages, { source: 'user', content: 'Thanks.' }] }));
    expect(gappy.events.filter((event) => 'timestamp' in event)).toEqual([]);
  });

  test("Magentic-One's instructions are tool calls, decided by its ledgers", async () => {
    const history = [
      ['human', 'Find seeds.'],
      ['Orchestrator (thought)', 'Updated Ledger:\n{"is_in_loop": {"answer": true}}'],
      ['Orchestrator (-> WebSurfer)', 'Search for seeds.'],
      ['WebSurfer', 'Found a shop.'],
      ['Orchestrator (-> WebSurfer)', 'Open it.'],
      ['Orchestrator (termination condition)', 'Max rounds reached.\nFINAL ANSWER: a shop'],
    ].map(([role, content]) => ({ role, content }));
    const result = await read(jsonl({ history, is_corrected: 'True' }));
    expect(result.steps('llm')).toMatchObject([{ name: 'ledger', attributes: { is_in_loop: 'true' } }]);
    expect(result.steps('tool')).toMatchObject([
      { name: 'WebSurfer', output: 'Found a shop.', causes: [{ kind: 'handoff_from', step_id: 'llm-1' }] },
      { status: 'cancelled' },
    ]);
    expect(result.of('session.ended')).toMatchObject([
      { status: 'ok', output: 'a shop', attributes: { stop_reason: 'Max rounds reached.' } },
    ]);
  });
});

describe('audit lines', () => {
  test('tasks are followed by name from creation to end, under the task that spawned them', async () => {
    const result = await read(samples['audit-json'].replace(/^\{/gm, 'INFO:babyagi_audit:{'));
    const [plan, dig, sow, ...more] = result.steps('task');
    expect(plan).toMatchObject({ name: 'Plan', output: 'Dig, then sow' });
    expect(dig).toMatchObject({ parent_step_id: plan.step_id, status: 'error', error_message: 'frozen ground' });
    expect(sow).toMatchObject({ parent_step_id: plan.step_id, event_type: 'task.created' });
    expect(sow.attributes).not.toHaveProperty('inferred');
    expect(more).toEqual([]);
    expect(result.of('session.started')).toMatchObject([{ session_id: 'garden', name: 'Grow beans' }]);
  });

  test('times are UTC, with a notice, unless a zone is named', async () => {
    const plain = await read(samples['audit-json']);
    expect(formatTime(plain.events[0].timestamp)).toBe('2026-05-04T08:00:00.250000Z');
    expect(plain.notices).toHaveLength(1);
    const zoned = await read(samples['audit-json'], { timeZone: 'Asia/Tokyo' });
    expect(formatTime(zoned.events[0].timestamp)).toBe('2026-05-03T23:00:00.250000Z');
  });
});

describe("AutoGen's runtime log", () => {
  test('gives model calls with their prompts and usage, and the tool that raised', async () => {
    const result = await read(samples['autogen-log']);
    expect(result.sessions).toEqual(['5f0c']);
    expect(result.steps('llm')).toMatchObject([
      {
        model_requested: 'asked',
        model_served: 'served',
        input_tokens: 40,
        cost_usd: 0.5,
        messages: [{ content: 'Water bed 9.' }],
      },
      { output: "I can't. prompt_tokens=999", input_tokens: 40, attributes: { cache_hit: 'true' } },
    ]);
    expect(result.steps('tool')).toMatchObject([{ name: 'water', input: '{"bed": 9}', status: 'error' }]);
    expect(result.of('tool.ended')[0].timestamp - result.of('tool.started')[0].timestamp).toBe(2_000_000n);
    expect(stringifyJson(result.events)).not.toContain('hunter2');
  });

  test('a fallback retries the failed call, and a response that cannot be read is reported', async () => {
    const result = await read(
      jsonl(
        completion(2, '', { response: 'error_code:500, config 0 failed', invocation_id: 'same', cost: 0 }),
        completion(4, "content='Hi'", { invocation_id: 'same' }),
        completion(6, "content='cut"),
      ),
    );
    const [failed, retry] = result.steps('llm');
    expect(failed.status).toBe('error');
    expect(failed).not.toHaveProperty('cost_usd');
    expect(retry.causes).toEqual([{ kind: 'retry_of', step_id: failed.step_id }]);
    expect(result.problems).toMatchObject([{ line: 3 }]);
  });
});

test('our own events are checked, and get an id if they lack one', async () => {
  const result = await read(
    samples.causelog + jsonl({ session_id: 's', event_type: 'log', timestamp: '2026-05-04 08:00:00' }),
  );
  expect(result.events[2].event_id).toBe(`${result.events[1].event_id}-2`);
  expect(result.problems).toMatchObject([{ line: 4, message: expect.stringContaining('offset') }]);
});
