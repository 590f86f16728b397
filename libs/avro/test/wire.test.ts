import avsc from 'avsc';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeRecord, encodeEvent, EVENT_SCHEMA, typeOf } from '#lib/avro';
import { InvalidEvent, readEvent } from '#lib/events';
import { Random } from '../../../bench/random.js';
import { messySession } from '../../../test/support/messy-sessions.js';

const ours = typeOf(EVENT_SCHEMA);
const framed = (...bytes: (number[] | Buffer)[]) =>
  Buffer.concat([Buffer.alloc(5), ...bytes.map((part) => Buffer.from(part))]);
const minimal = { event_id: 'e', session_id: 's', event_type: 'log' };

test('the schema documents every field, and has exactly those of an event', () => {
  const { fields } = JSON.parse(EVENT_SCHEMA);
  expect(fields.map((field) => field.name)).toEqual(Object.keys(readEvent(minimal)));
  const nested = fields.flatMap((field) => [field.type].flat().flatMap((type) => type.items?.fields ?? []));
  expect([...fields, ...nested].filter((field) => !field.doc)).toEqual([]);
});

test('events survive the wire, large ones and odd keys too', () => {
  const odd = readEvent({ ...minimal, output: 'é'.repeat(2e6), attributes: JSON.parse('{"__proto__":"x"}') });
  for (const event of [odd, ...messySession(new Random(3), 's', { size: 200 })]) {
    expect(readEvent(decodeRecord(ours, encodeEvent(9, event)))).toEqual(event);
  }
});

test('every 64-bit number is written and read as the Avro specification says', () => {
  const long = typeOf('{"type":"long"}');
  const edges = [0n, 27n, 28n, 52n, 53n, 62n].flatMap((bits) =>
    [-1n, 0n, 1n].flatMap((off) => [2n ** bits + off, -(2n ** bits) + off]),
  );
  fc.assert(
    fc.property(fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.constantFrom(...edges)), (value) => {
      const bytes = [];
      let rest = value < 0n ? -2n * value - 1n : 2n * value;
      for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
      bytes.push(Number(rest));
      expect([...long.toBuffer(value)]).toEqual(bytes);
      expect(BigInt(long.fromBuffer(Buffer.from(bytes)))).toBe(value);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('a writer may lack fields, add fields, and use narrower types', () => {
  const fields = [
    ...Object.keys(minimal).map((name) => ({ name, type: 'string' })),
    { name: 'timestamp', type: { type: 'long', logicalType: 'timestamp-millis' } },
    { name: 'input_tokens', type: 'int' },
    { name: 'region', type: { type: 'array', items: 'string' } },
  ];
  const schema = { type: 'record', name: 'AuditEvent', fields };
  const bytes = avsc.Type.forSchema(schema as any).toBuffer({
    ...minimal,
    timestamp: 1500,
    input_tokens: 3,
    region: ['eu'],
  });
  expect(readEvent(decodeRecord(typeOf(JSON.stringify(schema)), framed(bytes)))).toMatchObject({
    timestamp: 1_500_000n,
    input_tokens: 3,
    attributes: { region: '["eu"]' },
  });
});

test.each(['{"type":"array","items":"null"}', '{"type":"map","values":"null"}'])(
  'an absurd count in %s is refused',
  (schema) => {
    expect(() => decodeRecord(typeOf(schema), framed([0xfe, 0xff, 0xff, 0xff, 0xff, 0x0f]))).toThrow(
      'more entries than',
    );
  },
);

test('damaged bytes give an event or a refusal, and nothing else', () => {
  const random = new Random(4);
  const records = messySession(random, 's', { size: 60 }).map((event) => encodeEvent(1, event));
  const outcomes = new Set();
  for (let round = 0; round < 5000; round++) {
    const bytes = Buffer.from(random.pick(records));
    for (let flips = 1 + random.below(3); flips > 0; flips--)
      bytes[5 + random.below(bytes.length - 5)] = random.pick([0xff, 0x01, random.below(256)]);
    try {
      outcomes.add(typeof readEvent(decodeRecord(ours, bytes)));
    } catch (error) {
      outcomes.add((error as Error).constructor);
    }
  }
  expect(outcomes).toEqual(new Set(['object', InvalidEvent]));
});
