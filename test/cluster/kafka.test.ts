import avsc from 'avsc';
import { beforeAll, expect, test } from 'vitest';
import { encodeEvent, EVENT_SCHEMA } from '#lib/avro';
import { readEvent } from '#lib/events';
import { entities } from '#lib/store';
import { event } from '../support/events.js';
import { connectAgent } from '../support/kafka.js';
import { useServer } from '../support/server.js';

const server = useServer();
let agent: Awaited<ReturnType<typeof connectAgent>>;
beforeAll(async () => void (agent = await connectAgent(server)));

const stored = async (session: string) => {
  await server.settled();
  return server.all(`/api/v1/sessions/${session}/events`);
};

test('events and their content are in hypertables, and the entities match the migrated tables', async () => {
  const hypertables = await server.sql(
    'SELECT hypertable_name AS name FROM timescaledb_information.hypertables ORDER BY 1',
  );
  expect(hypertables.map((row) => row.name)).toEqual(['contents', 'events']);
  for (const { options } of entities) {
    const rows = await server.sql(
      'SELECT attname, atttypid::regtype::text AS type FROM pg_attribute WHERE attrelid = $1::regclass',
      [options.name],
    );
    const types = Object.fromEntries(rows.map((row) => [row.attname, row.type]));
    const spelt = { float8: 'double precision', timestamptz: 'timestamp with time zone' };
    const declared = Object.entries<any>(options.columns).map(([name, { type, array }]) => [
      name,
      (spelt[type] ?? type) + (array ? '[]' : ''),
    ]);
    expect(types).toMatchObject(Object.fromEntries(declared));
  }
});

test('producers with an older and with a newer schema just work', async () => {
  const schema = JSON.parse(EVENT_SCHEMA);
  const older = { ...schema, fields: schema.fields.slice(0, 4) };
  const newer = { ...schema, fields: [...schema.fields, { name: 'region', type: 'string', default: '' }] };
  for (const [seq, writer] of [older, newer].entries()) {
    const answer = await fetch(`${agent.registryUrl}/subjects/${agent.topic}-value/versions`, {
      method: 'POST',
      headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
      body: JSON.stringify({ schema: JSON.stringify(writer) }),
    });
    const header = Buffer.alloc(5);
    header.writeInt32BE(((await answer.json()) as any).id, 1);
    const body = avsc.Type.forSchema(writer).toBuffer(event('evolved', 'log', { timestamp: 1e15 + seq, region: 'eu' }));
    await agent.send([{ key: 'evolved', value: Buffer.concat([header, body]) }]);
  }
  expect((await stored('evolved')).map((one) => [one.timestamp, one.attributes, one._causelog.via])).toEqual([
    ['2001-09-09T01:46:40.000000Z', {}, 'kafka'],
    ['2001-09-09T01:46:40.000001Z', { region: 'eu' }, 'kafka'],
  ]);
});

test('bad records are parked with their reasons, encrypted, while their partition moves on', async () => {
  const good = () => agent.record(event('neighbours', 'log'), 0);
  const bad: [Buffer | null, string][] = [
    [null, 'no value'],
    [Buffer.from('{"plain":"json, with a private word"}'), 'wire format'],
    [encodeEvent(987_654, readEvent(event('s', 'log'))), 'no schema with the id 987654'],
    [(good().value as Buffer).subarray(0, 12), 'does not match its Avro schema'],
    [agent.record(event('s', 'causelog.session.erased')).value as Buffer, "service's own"],
  ];
  await agent.send([good(), ...bad.flatMap(([value]) => [{ value, partition: 0 }, good()])]);
  expect(await stored('neighbours')).toHaveLength(6);
  const parked = await server.all('/api/v1/parked?limit=2');
  expect(bad.map(([, reason]) => parked.filter((record) => record.reason.includes(reason)).length)).toEqual([
    1, 1, 1, 1, 1,
  ]);
  expect(await server.sql(`SELECT FROM parked WHERE position('private word'::bytea IN sealed) > 0`)).toEqual([]);
});

test('an event that the database refuses is parked alone, and can be replayed once it fits', async () => {
  await server.sql('ALTER TABLE steps ADD trap integer GENERATED ALWAYS AS (1 / (length(name) - 4)) STORED');
  await agent.send(['one', 'two', 'four', 'six'].map((name) => agent.record(event('refused', 'tool.ended', { name }))));
  expect((await stored('refused')).map((one) => one.name).toSorted()).toEqual(['one', 'six', 'two']);

  await server.sql('ALTER TABLE steps DROP trap');
  const { id } = (await server.all('/api/v1/parked')).find((record) => record.reason.includes('division by zero'));
  await server.call('POST', `/api/v1/parked/${id}/replay`);
  expect(await stored('refused')).toHaveLength(4);
  expect((await server.all('/api/v1/parked')).map((record) => record.id)).not.toContain(id);
});

test("a producer cannot claim the api's stamp to pass redaction", async () => {
  const record = agent.record(event('stamped', 'log', { output: `sk-proj-${'a1B2'.repeat(12)}` }));
  await agent.send([{ ...record, headers: { 'causelog-via': 'service 000000000000 AAAAAAAAAAAAAAAAAAAA' } }]);
  expect(await stored('stamped')).toMatchObject([
    { output: expect.stringContaining('[REDACTED'), _causelog: { via: 'kafka' } },
  ]);
});

test('only committed transactions are recorded, and their markers leave nothing pending', async () => {
  const { producer, topic } = await connectAgent(server, {
    transactionalId: server.id,
    idempotent: true,
    maxInFlightRequests: 1,
  });
  for (const outcome of ['commit', 'abort'] as const) {
    const transaction = await producer.transaction();
    await transaction.send({ topic, messages: [agent.record(event('transactional', 'log', { name: outcome }))] });
    await transaction[outcome]();
  }
  expect(await stored('transactional')).toMatchObject([{ name: 'commit' }]);
});
