import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { at, event } from '../support/events.js';
import { useServer } from '../support/server.js';

const server = useServer();
const post = (body: string | Buffer, headers = {}) =>
  server.request('/api/v1/events', { method: 'POST', body: body as any, headers });
const stored = async (session: string) => {
  await server.settled();
  return server.all(`/api/v1/sessions/${encodeURIComponent(session)}/events`);
};

test('every field comes back as it was sent', async () => {
  const full = event('full/…?#%', 'llm.ended', {
    timestamp: '2026-06-01T00:00:01.000001Z',
    started_at: '0001-01-01T00:00:00.000000Z',
    context_trace_id: 'trace',
    producer_id: 'p',
    seq: 0,
    monotonic_ns: 12,
    agent: 'a\0gent',
    step_id: 'st\0ep',
    parent_step_id: 'parent',
    causes: [{ kind: 'retry_of', step_id: 'earlier', session_id: null }],
    name: 'na\0me\x01\x02',
    status: 'error',
    error_type: 'timeout',
    error_message: '',
    input: ' two\r\nlines ',
    output: '{"big": 9007199254740993, "bad": NaN}',
    messages: ['same', 'same', 'ot\0her'].map((content) => ({
      role: 'user',
      content,
      name: null,
      tool_calls: '[]',
      tool_call_id: null,
    })),
    provider: 'p',
    model_requested: 'asked',
    model_served: 'served',
    input_tokens: 1000,
    output_tokens: 200,
    cache_read_tokens: 900,
    cache_write_tokens: 50,
    reasoning_tokens: 80,
    cost_usd: 0.1 + 0.2,
    attributes: JSON.parse('{"__proto__":"kept","nul":"\\u0000","toJSON":"x"}'),
  });
  await server.send([full]);
  const [{ _causelog, ...back }] = await stored(full.session_id);
  expect(back).toEqual(full);
  expect(_causelog).toMatchObject({ number: 0, via: 'http' });
  expect(await server.get(`/api/v1/sessions/${encodeURIComponent(full.session_id)}`)).toMatchObject({
    input_tokens: 1000,
    output_tokens: 200,
  });
});

test('a monotonic time past 2^53 keeps its digits, and half an emoji becomes U+FFFD', async () => {
  await post('{"session_id":"digits","event_type":"log","monotonic_ns":9007199254740993,"output":"cut \\ud83d"}');
  await server.settled();
  const text = await (await server.request('/api/v1/sessions/digits/events')).text();
  expect(text).toContain('"monotonic_ns":9007199254740993');
  expect(text).toContain('"output":"cut \ufffd"');
});

test('one event, an array and lines are all taken, plain or gzipped, with a BOM or a charset', async () => {
  const one = () => JSON.stringify(event('forms', 'log'), null, 0);
  const answers = await Promise.all([
    post(JSON.stringify(event('forms', 'log'), null, 2), { 'content-type': 'application/json; charset=utf-8' }),
    post(`\ufeff[${one()}]`, { 'content-type': 'application/x-www-form-urlencoded' }),
    post(`${one()}\r\n\r\n${one()}\r\n`, { 'content-type': 'application/x-ndjson' }),
    post(gzipSync(`${one()}\n${one()}`), { 'content-encoding': 'gzip' }),
  ]);
  expect(
    await Promise.all(answers.map(async (answer) => [answer.status, ((await answer.json()) as any).accepted])),
  ).toEqual([
    [200, 1],
    [200, 1],
    [200, 2],
    [200, 2],
  ]);
  expect(await stored('forms')).toHaveLength(6);
});

test('a bad event is rejected by index and reason, and its neighbours are kept', async () => {
  const lines = [
    event('mixed', 'log'),
    event('mixed', 'causelog.key.created'),
    7,
    event('mixed', 'log', { timestamp: 'today' }),
  ].map((item) => JSON.stringify(item));
  const answer = await post([...lines, '{"cut', JSON.stringify(event('mixed', 'log'))].join('\n'));
  const { accepted, rejected } = (await answer.json()) as any;
  expect(accepted).toBe(2);
  expect(rejected).toEqual([
    { index: 1, reason: expect.stringContaining("service's own") },
    { index: 2, reason: 'an event must be an object' },
    { index: 3, reason: expect.stringContaining('RFC 3339') },
    { index: 4, reason: expect.stringContaining('not valid JSON') },
  ]);
  expect(await stored('mixed')).toHaveLength(2);
});

test('a repeat counts once; with other content the first is kept and the conflict recorded', async () => {
  const first = event('repeat', 'llm.ended', {
    started_at: '2026-06-01T00:00:00.000123Z',
    timestamp: at(1),
    input_tokens: 5,
    output: 'a',
  });
  await server.send([first, first]);
  await server.settled();
  const changed = { ...first, started_at: at(0), output: 'b' };
  await server.send([first, changed, changed]);
  expect(await stored('repeat')).toMatchObject([{ output: 'a' }]);
  expect(await server.get('/api/v1/sessions/repeat')).toMatchObject({ event_count: 1, input_tokens: 5, conflicts: 1 });
  expect(await server.all('/api/v1/sessions/repeat/conflicts')).toMatchObject([
    { event_id: first.event_id, fields: ['started_at', 'text'] },
  ]);
});

test('secrets are redacted before they are stored', async () => {
  const key = `sk-proj-${'a1B2'.repeat(12)}`;
  await server.send([
    event('secret', 'llm.started', {
      input: `use ${key} now`,
      attributes: { 'param.api_key': 'hunter2hunter2', 'param.max_tokens': '9' },
    }),
  ]);
  const [back] = await stored('secret');
  expect(back.input).toMatch(/^use \[REDACTED:\w+\] now$/);
  expect(back.attributes).toEqual({ 'param.api_key': expect.stringContaining('[REDACTED'), 'param.max_tokens': '9' });
});

test('an event just under 16 MiB is stored, and a page of such events says that it goes on', async () => {
  const output = 'long text '.repeat(1_677_000);
  await server.send([0, 1, 2].map((seq) => event('large', 'log', { output, seq })));
  await server.send([event('large', 'log', { seq: 3 })]);
  await server.settled();
  const page = await server.get('/api/v1/sessions/large/events');
  expect(page.data.map((item) => item.output === output)).toEqual([true, true, true]);
  expect((await server.get(`/api/v1/sessions/large/events?cursor=${page.next_cursor}`)).data).toMatchObject([
    { seq: 3 },
  ]);
});

test('an event that redaction takes past the limit is rejected, not acknowledged', async () => {
  const big = event('grown', 'log', { output: 'x'.repeat(2 ** 24 - 40), attributes: { password: 'x', api_key: 'y' } });
  expect(await (await post(JSON.stringify(big))).json()).toMatchObject({
    accepted: 0,
    rejected: [{ reason: expect.stringContaining('once redacted') }],
  });
});

test.each([
  [
    'a body over 64 MiB once decompressed',
    gzipSync(Buffer.alloc(65 * 2 ** 20, ' ')),
    { 'content-encoding': 'gzip' },
    413,
    '64 MiB',
  ],
  ['a broken gzip', 'plain', { 'content-encoding': 'gzip' }, 400, 'not valid gzip'],
  ['an unknown encoding', '[]', { 'content-encoding': 'lzma' }, 415, 'Content-Encoding'],
  ['a broken array', '[{"a":1},\n{]', {}, 400, 'not valid JSON'],
  ['Latin-1', Buffer.from('{"name":"café"}', 'latin1'), {}, 400, 'not UTF-8'],
  ['no key', '[]', { authorization: '' }, 401, 'Bearer'],
])('%s gets a problem document that names the cause', async (_name, body, headers, status, cause) => {
  const answer = await post(body, headers);
  expect(answer.headers.get('content-type')).toContain('application/problem+json');
  expect(await answer.json()).toMatchObject({ status, detail: expect.stringContaining(cause) });
});
