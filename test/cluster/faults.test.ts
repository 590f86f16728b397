import { expect, test } from 'vitest';
import { event } from '../support/events.js';
import { connectAgent } from '../support/kafka.js';
import { Run, until } from '../support/processes.js';
import { useServer } from '../support/server.js';

const server = useServer();
const count = async () => Number((await server.sql(`SELECT count(*) FROM events WHERE via <> 'service'`))[0].count);
const calls = (prefix: string, length: number) =>
  Array.from({ length }, (_, index) =>
    event(`${prefix}-${index % 200}`, 'llm.ended', { input_tokens: 3, output: 'an answer '.repeat(20) }),
  );

async function expectExactly(events: number) {
  await server.sealed();
  const [rows] = await server.sql(
    `SELECT count(*)::int AS stored, count(DISTINCT (session_key, event_id))::int AS ids, count(DISTINCT (session_key, number))::int AS numbers
     FROM events WHERE via <> 'service'`,
  );
  expect(rows).toEqual({ stored: events, ids: events, numbers: events });
  const sessions = await server.all('/api/v1/sessions');
  expect(sessions.reduce((sum, session) => sum + session.llm_calls, 0)).toBe(events);
  expect((await server.get('/api/v1/metrics/tokens')).data).toMatchObject([{ value: 3 * events, count: events }]);
  expect(await server.cli(['verify', '--deep'])).toMatchObject({ code: 0 });
}

test('kill -9 of consumers under load loses and doubles nothing', async () => {
  const agent = await connectAgent(server);
  let sent = 0;
  let isLoading = true;
  const load = (async () => {
    while (isLoading) {
      await agent.send(calls('load', 500).map((one) => agent.record(one)));
      sent += 500;
      // Keeps a backlog of a bounded size.
      await until(async () => !isLoading || sent - (await count()) < 12_000, 'room');
    }
  })();
  for (let kills = 0; kills < 3; kills++) {
    const mark = await count();
    await until(async () => (await count()) > mark + 1500, 'progress');
    const recording = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL AND query ~ 'COPY|sessions'`;
    await until(async () => (await server.sql(recording)).length > 0, 'a batch in mid-transaction');
    await server.stop('ingest', 'SIGKILL');
    await server.start('ingest');
  }
  isLoading = false;
  await load;
  await expectExactly(sent);
});

test('while the database is down HTTP answers 503 and Kafka keeps the events', async () => {
  const agent = await connectAgent(server);
  const before = await count();
  await server.serverSql(`ALTER DATABASE test_${server.id} ALLOW_CONNECTIONS false`);
  await server.serverSql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'test_${server.id}'`);
  await agent.send(calls('outage', 50).map((one) => agent.record(one)));
  const answer = await server.request('/api/v1/events', { method: 'POST', body: JSON.stringify(calls('outage', 1)) });
  expect([answer.status, answer.headers.get('retry-after')]).toEqual([503, '1']);
  expect((await server.request('/readyz')).status).toBe(503);
  await until(() => server.logs.includes('Trying again'), 'the consumer to meet the outage');
  await server.serverSql(`ALTER DATABASE test_${server.id} ALLOW_CONNECTIONS true`);
  await expectExactly(before + 50);
});

test('a restored database catches up by itself; its ledger and its erasures go on after a recorded restart', async () => {
  const name = `test_${server.id}`;
  const { id, key } = await server.call('POST', '/api/v1/keys', { role: 'read' });
  const before = await count();
  const offline = async (statement: string) => {
    await server.serverSql(`ALTER DATABASE ${name} ALLOW_CONNECTIONS false`);
    await server.serverSql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${name}'`);
    await server.serverSql(statement);
  };
  await offline(`CREATE DATABASE ${name}_backup TEMPLATE ${name}`);
  await server.serverSql(`ALTER DATABASE ${name} ALLOW_CONNECTIONS true`);
  await server.send(calls('after-backup', 300));
  await server.settled();
  for (const session of ['load-1', 'after-backup-1']) await server.cli(['erase', session]);
  await server.cli(['keys', 'revoke', id]);
  await server.cli(['projects', 'create', 'later']);
  await server.sealed('later');
  await server.sealed();

  await offline(`DROP DATABASE ${name} WITH (FORCE)`);
  await server.serverSql(`ALTER DATABASE ${name}_backup RENAME TO ${name}`);
  await until(async () => (await count()) === before + 300, 'the catch-up');
  await until(
    async () => (await server.sql(`SELECT FROM alerts WHERE subject = 'sealing'`)).length > 0,
    'the sealer to refuse',
  );

  const restart = await new Run(['ledger', 'restart', '--reason', 'Restored'], server.env).result();
  expect(restart).toMatchObject({ code: 0, stdout: expect.stringContaining('restarted') });
  await expectExactly(before + 300);
  const erased = (await server.all('/api/v1/sessions')).filter((session) => session.erased);
  expect(erased.map((session) => session.session_id).toSorted()).toEqual(['after-backup-1', 'load-1']);
  expect((await server.request('/api/v1/sessions', { headers: { authorization: `Bearer ${key}` } })).status).toBe(401);
  expect(await server.cli(['verify'], { env: { CAUSELOG_PROJECT: 'later' } })).toMatchObject({ code: 0 });
});
