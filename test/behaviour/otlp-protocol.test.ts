import { gzipSync } from 'node:zlib';
import protobuf from 'protobufjs';
import { describe, expect, it } from 'vitest';
import { logRecord, logs, newTraceId, span, spanId, storedTrace, toProtobuf, traces } from '../support/otlp.js';
import { useServer } from '../support/server.js';

const server = useServer();
const MIB = 2 ** 20;
const { root } = protobuf.parse(`
  syntax = "proto3";
  message Status { int32 code = 1; string message = 2; }
  message Spans { int64 rejected_spans = 1; string error_message = 2; }
  message traces { Spans partial_success = 1; }
  message Logs { int64 rejected_log_records = 1; string error_message = 2; }
  message logs { Logs partial_success = 1; }
`);

describe.each([
  ['application/json', (request: object) => Buffer.from(JSON.stringify(request))],
  ['application/x-protobuf', toProtobuf],
])('%s', (type, encode) => {
  /** The status and the decoded body, which must be in the type sent. */
  async function post(signal: string, request: object, headers: Record<string, string> = {}) {
    const body = Buffer.isBuffer(request) ? request : encode(request);
    const init = { method: 'POST', headers: { 'content-type': type, ...headers }, body };
    const response = await server.request(`/v1/${signal}`, init);
    expect(response.headers.get('content-type')?.split(';')[0]).toBe(type);
    if (type.endsWith('json')) return [response.status, await response.json()];
    const message = root.lookupType(response.ok ? signal : 'Status');
    const answer = message.decode(Buffer.from(await response.arrayBuffer()));
    return [response.status, message.toObject(answer, { longs: String })];
  }
  const refusal = (status: number, code: number, text: string) => [
    status,
    { code, message: expect.stringContaining(text) },
  ];

  it('answers an empty request with 200 and an empty message', async () => {
    for (const signal of ['traces', 'logs']) {
      expect(await post(signal, {})).toEqual([200, {}]);
      expect(await post(signal, Buffer.alloc(0))).toEqual([200, {}]);
    }
  });

  it('counts and explains the records that it rejects, and stores the rest', async () => {
    const trace = newTraceId();
    const huge = span(trace, 3, null, { 'openinference.span.kind': 'AGENT', 'output.value': 'x'.repeat(17 * MIB) });
    expect(await post('traces', traces([span('0'.repeat(32), 1, 9), span(trace, 2, 9), huge]))).toEqual([
      200,
      { partialSuccess: { rejectedSpans: '2', errorMessage: expect.stringMatching(/trace id.*16 MiB/) } },
    ]);
    expect((await storedTrace(server, trace)).event(2).step_id).toBe(spanId(2));

    const [status, answer] = await post('logs', logs(Array(1000).fill(logRecord('', null, '', 'hello'))));
    expect([status, answer.partialSuccess.rejectedLogRecords]).toEqual([200, '1000']);
    expect(answer.partialSuccess.errorMessage).toMatch(/no trace id.*and 980 more$/);
  });

  it('refuses with a google.rpc.Status', async () => {
    const gzip = { 'content-encoding': 'gzip' };
    expect(await post('traces', Buffer.from('\n\x7f{'))).toEqual(refusal(400, 3, 'The body'));
    expect(await post('traces', {}, { authorization: '' })).toEqual(refusal(401, 16, 'Bearer'));
    expect(await post('logs', {}, { authorization: 'Bearer wrong' })).toEqual(refusal(401, 16, 'unknown'));
    expect(await post('traces', Buffer.from('plain'), gzip)).toEqual(refusal(400, 3, 'gzip'));
    expect(await post('traces', {}, { 'content-encoding': 'lzma' })).toEqual(refusal(415, 3, 'Content-Encoding'));
    expect(await post('traces', gzipSync(Buffer.alloc(65 * MIB)), gzip)).toEqual(refusal(413, 8, '64 MiB'));
    const sessions = Array.from({ length: 300 }, () => span(newTraceId(), 1, null));
    expect(await post('traces', traces(sessions, { big: 'x'.repeat(MIB) }))).toEqual(refusal(413, 8, '256 MiB'));
  });
});

it('refuses any other content type', async () => {
  const response = await server.request('/v1/traces', { method: 'POST', body: '{}' });
  expect([response.status, await response.json()]).toEqual([
    415,
    { code: 3, message: expect.stringContaining('protobuf') },
  ]);
});

it('is in the OpenAPI document, in both types', async () => {
  const { paths } = await server.get('/openapi.json');
  for (const path of ['/v1/traces', '/v1/logs']) {
    const { requestBody, responses } = paths[path].post;
    for (const { content } of [requestBody, responses[200], responses.default]) {
      expect(Object.keys(content).sort()).toEqual(['application/json', 'application/x-protobuf']);
    }
  }
});
