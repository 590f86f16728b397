import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { chat, logRecord, logs, newTraceId, SECOND, span, spanId } from '../support/otlp.js';
import { START, storedTrace, toProtobuf, traces } from '../support/otlp.js';
import { useServer } from '../support/server.js';

const server = useServer();
const stored = (trace: string) => storedTrace(server, trace);
const agent = (input?: number) => chat(input, undefined, { 'gen_ai.operation.name': 'invoke_agent' });
const tool = (result = '', name = 'look') => ({ 'gen_ai.tool.name': name, 'gen_ai.tool.call.result': result });

async function post(body: string | Buffer, headers: Record<string, string>, path = '/v1/traces') {
  const response = await server.request(path, { method: 'POST', headers, body });
  expect([response.status, await response.text()]).toEqual([200, expect.stringMatching(/^(\{\})?$/)]);
}
const asJson = (request: object, path?: string) =>
  post(JSON.stringify(request), { 'content-type': 'application/json' }, path);
const asProtobuf = (request: object, path?: string) =>
  post(toProtobuf(request), { 'content-type': 'application/x-protobuf' }, path);

describe.each([
  ['JSON', asJson],
  ['protobuf', asProtobuf],
])('as %s', (_encoding, send) => {
  /** Sends each span in a request of its own. */
  async function record(build: (trace: string) => object[]) {
    const trace = newTraceId();
    for (const one of build(trace)) await send(traces([one]));
    return stored(trace);
  }

  it('U+0000 comes back as sent, and the rest of the batch is unharmed', async () => {
    const trace = newTraceId();
    const root = span(trace, 1, null, { 'k\0': '\0' }, { name: 'e\0' });
    await send(traces([span(trace, 2, 1, tool('a\0b', 'c\0d')), root]));
    const { event, node, session } = await stored(trace);
    expect(event(2)).toMatchObject({ name: 'c\0d', output: 'a\0b' });
    expect(event(1).attributes['k\0']).toBe('\0');
    expect([node(2).name, session.objective]).toEqual(['c\0d', 'e\0']);
  });

  it('half an emoji is stored as U+FFFD', async () => {
    const { event } = await record((trace) => [span(trace, 1, null, tool('cut \ud83d'))]);
    expect(event(1).output).toBe('cut \ufffd');
  });

  it('long integers keep their digits, and a bare NaN stays text', async () => {
    const answer = '[{"role":"assistant","parts":[{"type":"tool_call","arguments":{"n":9007199254740993}}]}]';
    const { event } = await record((trace) => [
      span(trace, 1, null, { ...tool('{"id": 9007199254740993}'), id: 9007199254740993n }),
      span(trace, 2, 1, { 'gen_ai.output.messages': answer }),
      span(trace, 3, 1, { 'gen_ai.output.messages': '[{"role": "assistant", "content": NaN}]' }),
    ]);
    expect(event(1)).toMatchObject({ output: '{"id": 9007199254740993}', attributes: { id: '9007199254740993' } });
    expect(event(2).output).toContain('{"n":9007199254740993}');
    expect(event(3).output).toBe('[{"role": "assistant", "content": NaN}]');
  });

  it('cache and reasoning tokens stay inside their totals', async () => {
    const parts = {
      'gen_ai.usage.cache_read.input_tokens': 900,
      'gen_ai.usage.cache_write.input_tokens': 50,
      'gen_ai.usage.reasoning.output_tokens': 80,
    };
    const { session } = await record((trace) => [span(trace, 1, null, chat(1000, 200, parts))]);
    expect(session).toMatchObject({ input_tokens: 1000, cache_read_tokens: 900, cache_write_tokens: 50 });
    expect(session).toMatchObject({ output_tokens: 200, reasoning_tokens: 80 });
  });

  type Row = [id: number, parent: number | null, attributes: object];
  // prettier-ignore
  const usages: [string, Row[], number, number][] = [
    ['an agent over two calls', [[1, null, agent(30)], [2, 1, chat(10)], [3, 1, chat(20)]], 30, 2],
    ['the same with a span between', [[1, null, agent(30)], [4, 1, {}], [2, 4, chat(10)], [3, 4, chat(20)]], 30, 2],
    ['one call seen by two instrumentations', [[1, null, chat(21)], [2, 1, chat(21)]], 21, 1],
    ['a call whose tool makes a call', [[1, null, chat(1000)], [2, 1, tool()], [3, 2, chat(10)]], 1010, 2],
    ['an agent over a call that reports 0', [[1, null, agent(30)], [2, 1, chat(0)]], 30, 1],
  ];
  it.each(usages)('tokens are counted once, in either order: %s', async (_name, rows, input_tokens, llm_calls) => {
    for (const order of [rows, rows.toReversed()]) {
      const { session } = await record((trace) => order.map((row) => span(trace, ...row)));
      expect(session).toMatchObject({ input_tokens, llm_calls });
    }
  });

  it('a resent span is a repeat; with its start cut to milliseconds it is a conflict, and counted once', async () => {
    const same = await record((trace) => [span(trace, 1, null, chat(21)), span(trace, 1, null, chat(21))]);
    expect(same.session).toMatchObject({ input_tokens: 21, event_count: 3, conflicts: 0 });

    const cut = { startTimeUnixNano: String(START - (START % 1_000_000n)) };
    const other = await record((trace) => [span(trace, 2, 1, chat(21)), span(trace, 2, 1, chat(21), cut)]);
    expect(other.session).toMatchObject({ input_tokens: 21, event_count: 1, conflicts: 1 });
    expect(other.event(2).started_at).toBe('2025-10-09T08:53:20.123456Z');
  });

  it("a session's end may arrive before what it began with", async () => {
    const results = [];
    for (const isReversed of [false, true]) {
      const trace = newTraceId();
      const sends = [
        () => send(logs([logRecord(trace, 2, 'gen_ai.user.message', { content: 'Hello' })]), '/v1/logs'),
        () => send(traces([span(trace, 2, 1, chat(5))])),
        () => send(traces([span(trace, 1, null, agent())])),
      ];
      for (const next of isReversed ? sends.toReversed() : sends) await next();
      const { session, node, events } = await stored(trace);
      expect(session).toMatchObject({ status: 'ok', duration_ms: 1000, input_tokens: 5 });
      results.push(JSON.stringify([node(1), node(2), events.map((event) => event.event_id)]).replaceAll(trace, ''));
    }
    expect(results[1]).toBe(results[0]);
  });

  it("the session shows the root's value of an attribute", async () => {
    const { session } = await record((trace) => [
      span(trace, 2, 1, { feature: 'child', tier: 'child' }, { startTimeUnixNano: String(START - SECOND) }),
      span(trace, 1, null, { feature: 'root', tier: 'root' }),
    ]);
    expect(session).toMatchObject({ feature: 'root', attributes: { tier: 'root' } });
  });

  it('a span whose parent never came is shown under a gap', async () => {
    const { node, nodes } = await record((trace) => [span(trace, 3, 2), span(trace, 1, null)]);
    expect([node(1).kind, node(2).kind, node(3).parent_step_id]).toEqual(['step', 'missing', spanId(2)]);
    expect(nodes).toHaveLength(3);
  });

  it('impossible times are kept and flagged, and stay out of the quantiles', async () => {
    const model = newTraceId();
    const call = chat(1, 1, { 'gen_ai.request.model': model });
    // The last two are Go's zero time, in year 1, as exporters write it: clamped, or wrapped around.
    const starts = [START + 2n * SECOND, 0n, BigInt.asUintN(64, -62_135_596_800n * SECOND)];
    const { node, session } = await record((trace) => [
      span(trace, 1, null, call),
      ...starts.map((start, n) => span(trace, n + 2, 9, call, { startTimeUnixNano: String(start) })),
    ]);
    for (const id of [2, 3, 4]) expect(node(id)).toMatchObject({ duration_ms: null, flags: ['bad_time'] });
    expect(session.llm_calls).toBe(4);
    const range = 'from=2025-10-09T00:00:00Z&to=2025-10-10T00:00:00Z';
    const { data } = await server.get(`/api/v1/metrics/llm_latency?${range}&group_by=model&quantile=0.99`);
    const row = data.find((candidate: any) => candidate.group.model === model);
    expect(row.count).toBe(1);
    expect(Math.abs(row.value - 1000)).toBeLessThanOrEqual(10);
  });

  it("an API key in a model call's parameters is redacted", async () => {
    const secret = 'Zq8vN3kT7wLp2xRc5bYh9mJd';
    const parameters = JSON.stringify({ max_tokens: 9, api_key: secret, extra_headers: { 'x-api-key': secret } });
    const attributes = { 'llm.invocation_parameters': parameters, 'ai.request.headers.authorization': secret };
    const { events, event } = await record((trace) => [span(trace, 1, null, attributes)]);
    expect(JSON.stringify(events)).not.toContain(secret);
    expect(event(1).attributes).toMatchObject({
      'param.max_tokens': '9',
      'param.api_key': expect.stringContaining('[REDACTED:'),
    });
  });
});

it('"intValue": "25" is 25 tokens, as are 25 and "25"', async () => {
  const trace = newTraceId();
  const values = [{ intValue: '25' }, { intValue: 25 }, { stringValue: '25' }];
  const attributes = (value: object) => ({ attributes: [{ key: 'gen_ai.usage.input_tokens', value }] });
  await asJson(traces(values.map((value, n) => span(trace, n + 2, 1, {}, attributes(value)))));
  expect((await stored(trace)).session.input_tokens).toBe(75);
});

it('a parent by protobuf and a child by JSON with upper-case ids are one session, linked', async () => {
  const trace = newTraceId();
  await asProtobuf(traces([span(trace, 1, null)]));
  const ids = { spanId: spanId(2).toUpperCase(), parentSpanId: spanId(1).toUpperCase() };
  await asJson(traces([span(trace.toUpperCase(), 2, 1, {}, ids)]));
  const { nodes, edges } = await stored(trace);
  expect(nodes.map((node) => node.kind)).toEqual(['step', 'step']);
  expect(edges).toMatchObject([{ from: spanId(1), to: spanId(2), kind: 'parent' }]);
});

it('gzip and a charset suffix change nothing', async () => {
  const trace = newTraceId();
  const request = traces([span(trace, 2, 1, tool('naïve ☕'))]);
  const gzip = { 'content-encoding': 'gzip' };
  await post(gzipSync(JSON.stringify(request)), { ...gzip, 'content-type': 'application/json; charset=utf-8' });
  await post(gzipSync(toProtobuf(request)), { ...gzip, 'content-type': 'application/x-protobuf' });
  await asJson(request);
  const { session, event } = await stored(trace);
  expect(session).toMatchObject({ event_count: 1, conflicts: 0 });
  expect(event(2).output).toBe('naïve ☕');
});

it('a start in year 1, written as negative nanoseconds, is kept and flagged', async () => {
  const trace = newTraceId();
  await asJson(traces([span(trace, 1, null, {}, { startTimeUnixNano: '-62135596800000000000' })]));
  const { event, node } = await stored(trace);
  expect(event(1).started_at).toMatch(/^0001-01-01T/);
  expect(node(1)).toMatchObject({ duration_ms: null, flags: ['bad_time'] });
});

it('a session of 25,000 steps has true totals, and pages', async () => {
  const trace = newTraceId();
  for (let batch = 0; batch < 5; batch++) {
    await asProtobuf(traces(Array.from({ length: 5000 }, (_, n) => span(trace, batch * 5000 + n + 2, 1, chat(2, 1)))));
  }
  await asProtobuf(traces([span(trace, 1, null, agent(50_000))]));
  await server.settled();
  const path = `/api/v1/sessions/${trace}`;
  expect(await server.get(path)).toMatchObject({ llm_calls: 25_000, input_tokens: 50_000, output_tokens: 25_000 });
  expect(new Set((await server.all(`${path}/graph`, 'nodes')).map((node) => node.step_id)).size).toBe(25_001);
});

it('six writers at once, with every span in the same instant, leave a log that verifies', async () => {
  const trace = newTraceId();
  const write = async (writer: number) => {
    for (let n = 0; n < 5; n++) await asProtobuf(traces([span(trace, 10 + writer * 5 + n, 1, chat(1))]));
  };
  await Promise.all([0, 1, 2, 3, 4, 5].map(write));
  const { events } = await stored(trace);
  expect(events.map((event) => event['_causelog'].number).sort((a, b) => a - b)).toEqual([...Array(30).keys()]);
  await server.sealed();
  expect(await server.cli(['verify', '--deep'])).toMatchObject({ code: 0 });
});
