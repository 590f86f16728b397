import { createHash, randomUUID } from 'node:crypto';
import { expect, it } from 'vitest';
import { newTraceId, span, storedTrace, traces } from '../support/otlp.js';
import { until } from '../support/processes.js';
import { useServer } from '../support/server.js';

const server = useServer();

async function newKey(role: string, rateLimit: number | null) {
  const secret = `clg_${randomUUID()}`;
  await server.sql(
    `INSERT INTO api_keys (id, project_id, name, role, hash, rate_limit)
     SELECT $1, id, 'exporter', $2, $3, $4 FROM projects WHERE name = 'default'`,
    [randomUUID(), role, createHash('sha256').update(secret).digest(), rateLimit],
  );
  return secret;
}

async function post(key: string, request: object = {}) {
  const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
  const response = await server.request('/v1/traces', { method: 'POST', headers, body: JSON.stringify(request) });
  return { status: response.status, wait: Number(response.headers.get('retry-after')), body: await response.json() };
}

it('a key that may only read gets 403', async () => {
  expect(await post(await newKey('read', null))).toMatchObject({ status: 403, body: { code: 7 } });
});

it('a key past its rate gets 429, and is told how long to wait', async () => {
  const key = await newKey('ingest', 1);
  expect((await post(key)).status).toBe(200);
  const refused = await post(key);
  expect(refused).toMatchObject({ status: 429, body: { code: 8, message: expect.stringContaining('a minute') } });
  expect(refused.wait).toBeGreaterThan(0);
});

it('an outage gets 503, and the retry is stored', async () => {
  const key = await newKey('ingest', null);
  const trace = newTraceId();
  const request = traces([span(trace, 2, 1)]);
  await server.serverSql(`ALTER DATABASE test_${server.id} ALLOW_CONNECTIONS false`);
  await server.serverSql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'test_${server.id}'`);
  expect(await post(key, request)).toMatchObject({ status: 503, wait: 1, body: { code: 14 } });
  await server.serverSql(`ALTER DATABASE test_${server.id} ALLOW_CONNECTIONS true`);
  await until(async () => (await post(key, request)).status === 200, 'the retry to be accepted');
  expect((await storedTrace(server, trace)).session.event_count).toBe(1);
});
