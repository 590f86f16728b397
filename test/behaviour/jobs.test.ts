import { Redis } from 'ioredis';
import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { openNote, parseCheckpoint, parseVerifier } from '#lib/ledger';
import { span } from '../support/events.js';
import { until } from '../support/processes.js';
import { startReceiver } from '../support/receiver.js';
import { useServer } from '../support/server.js';

const secret = `whsec_${Buffer.from('a secret for this test').toString('base64')}`;
const receiver = await startReceiver();
const server = useServer({
  CAUSELOG_ALERT_WEBHOOK_URL: receiver.url,
  CAUSELOG_ALERT_WEBHOOK_SECRET: secret,
  CAUSELOG_ALERT_EVERY: '1s',
});

const calls = (count: number, status: string, timestamp = new Date().toISOString()) =>
  Array.from({ length: count }, () => span('calls', 'tool', crypto.randomUUID(), null, { status, timestamp }));
const told = () => receiver.received.map(({ body, headers }) => new Webhook(secret).verify(body, headers) as any);

async function checkpoint() {
  await server.sealed();
  const key = parseVerifier(await server.get('/api/v1/ledger/key'));
  return parseCheckpoint(openNote(await server.get('/api/v1/ledger/checkpoint'), [key]));
}

/** Removes all that this deployment has in Redis, and returns the names of the jobs that BullMQ had completed. */
async function wipeRedis(): Promise<string[]> {
  const redis = new Redis(server.env.CAUSELOG_REDIS_URL!);
  const prefix = `causelog-${(await checkpoint()).origin.split('/')[1]}:jobs`;
  const completed = await redis.zrange(`${prefix}:completed`, '0', '-1');
  await redis.del(await redis.keys(`${prefix}*`));
  redis.disconnect();
  return completed.map((id) => id.split(':')[1]!);
}

test('a job seals new events into a signed checkpoint', async () => {
  const before = await checkpoint();
  await server.send(calls(30, 'error', '2020-01-01T00:00:00Z'));
  expect((await checkpoint()).size).toBeGreaterThan(before.size);
});

test('a failure rate alerts once, outlasts a dead receiver and a wiped Redis, and resolves', async () => {
  receiver.status = 500;
  await server.send([...calls(6, 'ok'), ...calls(6, 'error')]);
  await until(() => receiver.attempts > 0, 'a first attempt');
  if (server.mode === 'cluster') expect(await wipeRedis()).toEqual(expect.arrayContaining(['seal', 'alert']));
  receiver.status = 200;
  await until(() => receiver.received.length > 0, 'the alert');
  // The old failures of the test before are no part of it.
  expect(told()).toMatchObject([
    { type: 'alert.fired', data: { subject: 'tool_failure_rate', summary: expect.stringContaining('6 of 12') } },
  ]);
  expect((await server.get(told()[0].data.evidence.link)).data).toMatchObject([{ value: 0.5 }]);

  await server.send(calls(50, 'ok'));
  await until(() => receiver.received.length > 1, 'its end');
  expect(told().map((message) => message.type)).toEqual(['alert.fired', 'alert.resolved']);
  expect(await server.all('/api/v1/alerts')).toMatchObject([{ kind: 'failure_rate', status: 'resolved' }]);
});
