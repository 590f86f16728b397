import { describe, expect, it } from 'vitest';
import { read, readSpan, TRACE } from './read.js';
import { chat, logRecord, logs, span, spanEvent, spanId, traces } from './requests.js';

const json = JSON.stringify;
const QUESTION = 'Which river runs through the middle of Turin?';
const ANSWER = 'The Po runs through the middle of Turin.';

describe('one model call, in each convention', () => {
  it.each(
    Object.entries({
      GenAI: chat(1000, 200, {
        'gen_ai.provider.name': 'openai',
        'gen_ai.request.model': 'small',
        'gen_ai.response.model': 'small-1',
        'gen_ai.request.temperature': 0.5,
        'gen_ai.conversation.id': 'talk',
        'gen_ai.usage.cache_read.input_tokens': 900,
        'gen_ai.usage.cache_write.input_tokens': 50,
        'gen_ai.usage.reasoning.output_tokens': 80,
        'gen_ai.system_instructions': json([{ type: 'text', content: 'Be brief.' }]),
        'gen_ai.input.messages': [{ role: 'user', parts: [{ type: 'text', content: QUESTION }] }],
        'gen_ai.output.messages': json([
          { role: 'assistant', parts: [{ type: 'text', content: ANSWER }], finish_reason: 'stop' },
        ]),
      }),
      OpenInference: {
        'openinference.span.kind': 'LLM',
        'llm.provider': 'openai',
        'llm.model_name': 'small-1',
        'llm.invocation_parameters': json({ model: 'small', temperature: 0.5 }),
        'llm.finish_reason': 'stop',
        'session.id': 'talk',
        'llm.token_count.prompt': 1000,
        'llm.token_count.completion': 200,
        'llm.token_count.prompt_details.cache_read': 900,
        'llm.token_count.prompt_details.cache_write': 50,
        'llm.token_count.completion_details.reasoning': 80,
        'llm.input_messages.1.message.role': 'user',
        'llm.input_messages.1.message.contents.0.message_content.type': 'text',
        'llm.input_messages.1.message.contents.0.message_content.text': QUESTION,
        'llm.input_messages.0.message.role': 'system',
        'llm.input_messages.0.message.content': 'Be brief.',
        'llm.output_messages.0.message.role': 'assistant',
        'llm.output_messages.0.message.content': ANSWER,
        'input.value': json({ messages: [{ role: 'user', content: QUESTION }] }),
        'output.value': ANSWER,
      },
      OpenLLMetry: {
        'llm.request.type': 'chat',
        'gen_ai.system': 'openai',
        'gen_ai.request.model': 'small',
        'gen_ai.response.model': 'small-1',
        'gen_ai.request.temperature': 0.5,
        'traceloop.association.properties.session_id': 'talk',
        'gen_ai.usage.prompt_tokens': '1000',
        'gen_ai.usage.completion_tokens': 200,
        'gen_ai.usage.cache_read_input_tokens': 900,
        'gen_ai.usage.cache_creation_input_tokens': 50,
        'llm.usage.reasoning_tokens': 80,
        'gen_ai.prompt.0.role': 'system',
        'gen_ai.prompt.0.content': 'Be brief.',
        'gen_ai.prompt.1.role': 'user',
        'gen_ai.prompt.1.content': QUESTION,
        'gen_ai.completion.0.content': ANSWER,
        'gen_ai.completion.0.finish_reason': 'stop',
      },
      Vercel: {
        'ai.operationId': 'ai.streamText.doStream',
        'ai.model.provider': 'openai',
        'ai.model.id': 'small',
        'ai.response.model': 'small-1',
        'ai.settings.temperature': 0.5,
        'ai.telemetry.metadata.sessionId': 'talk',
        'ai.usage.inputTokens': 1000,
        'gen_ai.usage.input_tokens': 1000,
        'ai.usage.outputTokens': 200,
        'ai.usage.cachedInputTokens': 900,
        'ai.usage.inputTokenDetails.cacheWriteTokens': 50,
        'ai.usage.reasoningTokens': 80,
        'ai.prompt': json({ system: 'Be brief.', prompt: QUESTION }),
        'ai.response.text': ANSWER,
        'ai.response.finishReason': 'stop',
      },
    }),
  )('%s', (_name, attributes) => {
    const event = readSpan(attributes);
    expect(event).toMatchObject({
      event_type: 'llm.ended',
      context_trace_id: 'talk',
      provider: 'openai',
      model_requested: 'small',
      model_served: 'small-1',
      input_tokens: 1000,
      output_tokens: 200,
      cache_read_tokens: 900,
      cache_write_tokens: 50,
      reasoning_tokens: 80,
      input: null,
      messages: [
        { role: 'system', content: 'Be brief.' },
        { role: 'user', content: QUESTION },
      ],
      output: ANSWER,
      attributes: { 'param.temperature': '0.5', finish_reason: 'stop' },
    });
    expect(json(event.attributes)).not.toContain('Turin');
  });
});

describe('kinds', () => {
  it.each([
    [{ 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': 'a' }, 'task.ended', 'a'],
    [{ 'gen_ai.operation.name': 'invoke_workflow' }, 'task.ended', null],
    [{ 'gen_ai.operation.name': 'create_agent', 'gen_ai.request.model': 'm' }, 'step.ended', null],
    [{ 'gen_ai.operation.name': 'constructor' }, 'step.ended', null],
    [{ 'openinference.span.kind': 'AGENT' }, 'task.ended', 'span 2'],
    [{ 'openinference.span.kind': 'CHAIN' }, 'step.ended', null],
    [{ 'traceloop.span.kind': 'agent', 'traceloop.entity.name': 'a' }, 'task.ended', 'a'],
    [{ 'traceloop.span.kind': 'workflow' }, 'task.ended', null],
    [{ 'ai.operationId': 'ai.generateText', 'ai.model.id': 'm' }, 'task.ended', null],
    [{ 'gen_ai.request.model': 'm' }, 'llm.ended', null],
  ])('%j is %s', (attributes, event_type, agent) => {
    expect(readSpan(attributes)).toMatchObject({ event_type, agent });
  });

  it.each([
    [{ 'gen_ai.tool.name': 'add', 'gen_ai.tool.call.arguments': [1, 2], 'gen_ai.tool.call.result': 3 }],
    [{ 'openinference.span.kind': 'TOOL', 'tool.name': 'add', 'input.value': '[1,2]', 'output.value': '3' }],
    [{ 'ai.toolCall.name': 'add', 'ai.toolCall.args': '[1,2]', 'ai.toolCall.result': '3' }],
    [
      {
        'traceloop.span.kind': 'tool',
        'traceloop.entity.name': 'add',
        'traceloop.entity.input': '[1,2]',
        'traceloop.entity.output': '3',
      },
    ],
  ])('%j is a tool call', (attributes) => {
    expect(readSpan(attributes)).toMatchObject({ event_type: 'tool.ended', name: 'add', input: '[1,2]', output: '3' });
  });
});

describe('usage', () => {
  it('adds the parts to a total that cannot include them, and says so', () => {
    const apart = { 'gen_ai.usage.cache_read.input_tokens': 900, 'gen_ai.usage.reasoning_tokens': 80 };
    expect(readSpan(chat(10, 5, apart))).toMatchObject({
      input_tokens: 910,
      output_tokens: 85,
      attributes: { 'otel.cache_added_to_input': 'true', 'otel.reasoning_added_to_output': 'true' },
    });
  });

  it.each(['many', '', -1, 2.5, 1e12, 2n ** 62n, true, [1], null])('keeps a count of %s as an attribute', (odd) => {
    const event = readSpan(chat(odd, 7));
    expect(event).toMatchObject({ input_tokens: null, output_tokens: 7 });
    expect(Object.keys(event.attributes)).toContain('gen_ai.usage.input_tokens');
  });

  it('falls back on another spelling, and keeps one that disagrees', () => {
    const event = readSpan(chat('n/a', 7, { 'llm.token_count.prompt': 3, 'llm.token_count.completion': 8 }));
    expect(event).toMatchObject({ input_tokens: 3, output_tokens: 7 });
    expect(event.attributes['llm.token_count.completion']).toBe('8');
  });

  it('takes a cost whole or in parts', () => {
    expect(readSpan({ 'llm.cost.total': 0.5, 'llm.cost.prompt': 0.25 }).cost_usd).toBe(0.5);
    expect(readSpan({ 'gen_ai.usage.input_cost': 0.25, 'gen_ai.usage.output_cost': 0.5 }).cost_usd).toBe(0.75);
  });
});

describe('content', () => {
  const prompt = (value: unknown) => readSpan(chat(1, 1, { 'gen_ai.input.messages': value }));

  it('separates tool calls and their results, and keeps other parts as JSON', () => {
    const call = { type: 'tool_call', id: 'c1', name: 'look', arguments: { at: 1 } };
    const parts = [
      { type: 'text', content: 'See' },
      { type: 'uri', uri: 'file:a.png' },
    ];
    const event = prompt([
      { role: 'user', parts, mood: 'calm' },
      { role: 'assistant', parts: [call] },
      { role: 'user', parts: [{ type: 'tool_call_response', id: 'c1', response: { n: 9007199254740993n } }] },
    ]);
    expect(event.messages).toMatchObject([
      { role: 'user', content: json(parts) },
      { role: 'assistant', content: null, tool_calls: json([call]) },
      { role: 'tool', tool_call_id: 'c1', content: '{"n":9007199254740993}' },
    ]);
    expect(event.attributes['messages.0.mood']).toBe('calm');
  });

  it.each([
    ['cut short', '[{"role":"user","parts":[{"type":"te'],
    ['not messages', '[1, 2]'],
    ['nested without end', `[{"role":"user","content":${'['.repeat(50_000)}${']'.repeat(50_000)}}]`],
  ])('keeps a prompt that is %s as text', (_name, text) => {
    expect(prompt(text)).toMatchObject({ messages: null, input: text });
  });

  it('keeps the part of a raw request that the messages lack', () => {
    const raw = `{"messages": [{"content": ${json(QUESTION)}}, {"content": "Dropped by the SDK's \\"limit\\\\"}], "n": 1.0}`;
    const event = readSpan(chat(1, 1, { 'input.value': raw, 'llm.input_messages.0.message.content': QUESTION }));
    expect(event.attributes['input.value']).toBe(raw.replace(QUESTION, '[see messages.0]'));
  });

  it('orders spread messages by number, however large, and keeps keys that do not fit', () => {
    const event = readSpan({
      'llm.input_messages.999999999.message.content': 'c',
      'llm.input_messages.10.message.content': 'b',
      'llm.input_messages.9.message.content': 'a',
      'llm.input_messages.9.message.content.more': 'clash',
      'llm.input_messages.99999999999999999999.message.content': 'far',
      'llm.input_messages.9.message.__proto__.polluted': 'yes',
    });
    expect(event.messages!.map((message) => message.content)).toEqual(['a', 'b', 'c']);
    expect(Object.values(event.attributes).sort()).toEqual(['clash', 'far', '{"polluted":"yes"}']);
  });

  it('reads messages from span events', () => {
    const use = { toolUse: { toolUseId: 'c1', name: 'look', input: {} } };
    const events = [
      spanEvent('gen_ai.user.message', { content: json([{ text: QUESTION }]) }),
      spanEvent('gen_ai.tool.message', { content: '[1, 2]', id: 'c0' }),
      spanEvent('gen_ai.choice', { finish_reason: 'tool_use', message: json([{ text: 'Looking.' }, use]) }),
    ];
    const event = readSpan(chat(), { events });
    expect(event.messages).toMatchObject([
      { role: 'user', content: QUESTION },
      { role: 'tool', content: '[1, 2]', tool_call_id: 'c0' },
    ]);
    expect(JSON.parse(event.output!)).toMatchObject([{ content: 'Looking.', tool_calls: [use] }]);
    expect(readSpan({ 'gen_ai.tool.name': 'look' }, { events: events.slice(1, 2) })).toMatchObject({
      input: '[1, 2]',
      messages: null,
      attributes: { tool_call_id: 'c0' },
    });
  });

  it('turns an evaluation into an annotation', () => {
    const score = { 'gen_ai.evaluation.name': 'relevance', 'gen_ai.evaluation.score.value': 0.9 };
    const expected = { event_type: 'annotation', step_id: spanId(2), name: 'relevance', attributes: { score: '0.9' } };
    const events = [spanEvent('gen_ai.evaluation.result', score)];
    expect(read(traces([span(TRACE, 2, 1, {}, { events })]))[1]).toMatchObject(expected);
    expect(read(logs([logRecord(TRACE, 2, 'gen_ai.evaluation.result', undefined, score)]))).toMatchObject([expected]);
  });
});

describe('log records', () => {
  it('keeps the messages of one instant apart and in order', () => {
    const texts = ['z', 'a', 'z', 'm'];
    const events = read(logs(texts.map((content) => logRecord(TRACE, 2, 'gen_ai.user.message', { content }))));
    expect(new Set(events.map((event) => event.event_id)).size).toBe(4);
    events.sort((a, b) => (a.event_id < b.event_id ? -1 : 1));
    expect(events.map((event) => event.messages![0]!.content)).toEqual(texts);
    expect(events[0]).toMatchObject({ event_type: 'log', session_id: TRACE, parent_step_id: spanId(2) });
  });

  it('leaves secrets out of the ids that it derives', () => {
    const idOf = (password: string) => read(logs([logRecord(TRACE, 2, 'login', undefined, { password })]))[0]!.event_id;
    expect(idOf('hunter22')).toBe(idOf('swordfish'));
  });

  it('reads a choice, named by field or by attribute', () => {
    const body = { index: 0, finish_reason: 'stop', message: { content: ANSWER } };
    const records = [
      logRecord(TRACE, 2, 'gen_ai.choice', body),
      logRecord(TRACE, 2, '', body, { 'event.name': 'gen_ai.choice' }),
    ];
    const expected = { name: 'gen_ai.choice', output: ANSWER, attributes: { finish_reason: 'stop' } };
    expect(read(logs(records))).toMatchObject([expected, expected]);
  });

  it('counts the usage of a call only if no span reports it', () => {
    const details = chat(10, 5, { 'gen_ai.input.messages': [{ role: 'user', content: QUESTION }] });
    const name = 'gen_ai.client.inference.operation.details';
    const records = [logRecord(TRACE, 2, name, undefined, details), logRecord('', null, name, undefined, details)];
    expect(read(logs(records))).toMatchObject([
      { event_type: 'log', input_tokens: null, messages: [{ content: QUESTION }] },
      { event_type: 'llm.ended', input_tokens: 10, messages: [{ content: QUESTION }] },
    ]);
  });

  it('keeps an ordinary log line, under its trace or its conversation', () => {
    const records = [logRecord(TRACE, null, '', 'hello'), logRecord('', null, '', { a: 1 }, { 'session.id': 'talk' })];
    expect(read(logs(records))).toMatchObject([
      { event_type: 'log', session_id: TRACE, output: 'hello' },
      { event_type: 'log', session_id: 'talk', output: '{"a":1}' },
    ]);
  });
});
