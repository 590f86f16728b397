import { expect, test } from 'vitest';
import { event, span } from '../support/events.js';
import { connectAgent, readTopic } from '../support/kafka.js';
import { until } from '../support/processes.js';
import { startReceiver } from '../support/receiver.js';
import { useServer } from '../support/server.js';

const receiver = await startReceiver();
const checkpoints = `checkpoints-${crypto.randomUUID()}`;
const server = useServer({
  CAUSELOG_ALERT_WEBHOOK_URL: receiver.url,
  CAUSELOG_ALERT_EVERY: '1s',
  CAUSELOG_CHECKPOINT_TOPIC: checkpoints,
});

const planted = (word: string) => `sk-proj-${word}${'x9'.repeat(20)}`;

/** A failed call with a secret in every field that holds text. */
function leaky(session: string, word: string) {
  const secret = planted(word);
  const texts = [
    'agent',
    'name',
    'input',
    'error_message',
    'error_type',
    'provider',
    'model_requested',
    'model_served',
    'unknown_field',
  ];
  return span(session, 'tool', crypto.randomUUID(), null, {
    ...Object.fromEntries(texts.map((field) => [field, `a ${secret} b`])),
    status: 'error',
    output: JSON.stringify({ nested: JSON.stringify({ password: `${word}-77-pass` }) }),
    messages: [{ role: secret, content: secret, name: secret, tool_calls: `[{"key":"${secret}"}]` }],
    attributes: { objective_type: secret, [secret]: 'as a key', 'param.api_key': `${word}-77-key` },
  });
}

test('planted secrets are in no table, record of ours, log, answer or alert', async () => {
  const agent = await connectAgent(server);
  const { key } = await server.call('POST', '/api/v1/keys', { role: 'read', name: planted('HIDDEN') });
  await server.send(Array.from({ length: 12 }, () => leaky('http', 'HIDDEN')));
  const attributes = [{ key: 'input.value', value: { stringValue: planted('HIDDEN') } }];
  const spans = [{ traceId: 'ab'.repeat(16), spanId: 'cd'.repeat(8), name: planted('HIDDEN'), attributes }];
  const body = JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] });
  expect(
    (await server.request('/v1/traces', { method: 'POST', body, headers: { 'content-type': 'application/json' } }))
      .status,
  ).toBe(200);
  const refusals = await Promise.all(
    [`{"a": ${planted('HIDDEN')}`, JSON.stringify(event('s', 'log', { status: planted('HIDDEN') }))].map(async (bad) =>
      (await server.request('/api/v1/events', { method: 'POST', body: bad })).text(),
    ),
  );
  await server.settled();
  const ours = (await readTopic(agent.kafka, agent.topic)).map((record) => String(record.value));
  expect(ours.length).toBeGreaterThan(12);

  await agent.send([
    agent.record(leaky('kafka', 'HIDDEN')),
    { key: planted('HIDDEN'), value: Buffer.from(planted('HIDDEN')) },
  ]);
  refusals.push((await server.cli(['erase', '--attribute', `none=${planted('HIDDEN')}`])).stderr);
  await server.sealed();
  await until(() => receiver.received.length > 0, 'the alert');
  const dump = await server.dump();
  expect(dump).toContain('[REDACTED:');
  for (const place of [dump, ours.join(), server.logs, JSON.stringify(receiver.received), refusals.join()]) {
    expect([place.includes('HIDDEN'), place.includes(key), place.includes(server.key)]).toEqual([false, false, false]);
  }
});

test('checkpoints are published to a Kafka topic', async () => {
  const { kafka } = await connectAgent(server);
  const latest = await server.get('/api/v1/ledger/checkpoint');
  const sent = `SELECT FROM deliveries WHERE channel = 'checkpoint-topic' AND body = $1 AND delivered_at IS NOT NULL`;
  await until(async () => (await server.sql(sent, [latest])).length > 0, 'the delivery');
  expect((await readTopic(kafka, checkpoints)).map((record) => String(record.value))).toContain(latest);
});
