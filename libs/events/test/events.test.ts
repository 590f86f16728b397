import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  EARLIEST,
  formatTime,
  LATEST,
  LIMITS,
  parseJson,
  parseTime,
  readEvent,
  readProducerEvent,
  storyKey,
  stringifyJson,
} from '#lib/events';
import { inStoryOrder } from '../../../test/support/twin.js';

const minimal = { event_id: 'e', session_id: 's', event_type: 'log' };
const times = fc.bigInt(EARLIEST, LATEST);

test('every time survives being written and read', () => {
  fc.assert(
    fc.property(times, (time) => parseTime(formatTime(time)) === time),
    { seed: 1, numRuns: 2000 },
  );
});

test.each([
  ['2027-01-02T03:04:05.123456789Z', '2027-01-02T03:04:05.123456Z'],
  ['2027-01-02 03:04:05+05:30', '2027-01-01T21:34:05.000000Z'],
  ['2027-01-02t03:04:05.5-0100', '2027-01-02T04:04:05.500000Z'],
])('%s is read', (text, utc) => expect(formatTime(parseTime(text)!)).toBe(utc));

test('story keys sort as the story order does', () => {
  const text = fc.string({
    unit: fc.constantFrom('a', 'b', ' ', '!', '~', '\0', '\n', '\uffee', '😀'),
    minLength: 1,
    maxLength: 3,
  });
  const event = fc.record({
    timestamp: fc.option(fc.oneof(fc.constant(5n), times)),
    producer_id: fc.option(text),
    seq: fc.option(fc.oneof(fc.nat(40), fc.maxSafeNat())),
    event_id: text,
  });
  fc.assert(
    fc.property(fc.array(event, { maxLength: 40, size: 'max' }), (drafts) => {
      const events = drafts.map((draft) => readEvent({ ...minimal, ...draft }));
      expect(events.map(storyKey).toSorted()).toEqual(inStoryOrder(events).map(storyKey));
    }),
    { seed: 2, numRuns: 300 },
  );
});

test('large integers keep their digits through JSON, and text that looks like one stays text', () => {
  const text = '{"n":9007199254740993,"list":[-18446744073709551617,1.5],"text":"9007199254740993","toJSON":"x"}';
  expect(stringifyJson(parseJson(text))).toBe(text);
});

test('unknown fields and structured values are kept', () => {
  const raw =
    parseJson(`{"event_id":7,"session_id":"s","event_type":"x","input":{"id":9007199254740993},"colour":"red","__proto__":1,
    "attributes":{"colour":"blue","n":2},"messages":[{"role":"user","content":[{"text":"hi"}],"refusal":"no"}]}`);
  const event = readEvent(raw);
  expect(event).toMatchObject({
    event_id: '7',
    input: '{"id":9007199254740993}',
    messages: [{ content: '[{"text":"hi"}]' }],
  });
  expect(Object.entries(event.attributes).toSorted()).toEqual([
    ['__proto__', '1'],
    ['colour', 'blue'],
    ['field.colour', 'red'],
    ['messages.0.refusal', 'no'],
    ['n', '2'],
  ]);
});

test.each([
  [{ session_id: '' }, 'session_id is required'],
  [{ step_id: 'é'.repeat(257) }, 'step_id is longer than the limit of 512 bytes'],
  [{ timestamp: '2027-01-02T03:04:05' }, 'with an offset'],
  [{ timestamp: '2027-02-30T03:04:05Z' }, 'RFC 3339'],
  [{ timestamp: 1798859045 }, 'RFC 3339'],
  [{ timestamp: 1798859045000000000n }, 'outside the years'],
  [{ status: 'failed' }, 'status must be one of'],
  [{ input_tokens: -1 }, 'input_tokens must be a number from 0'],
  [{ output_tokens: 1.5 }, 'whole number'],
  [{ cost_usd: NaN }, 'cost_usd'],
  [{ monotonic_ns: 2n ** 63n }, '64-bit'],
  [{ causes: [{ kind: 'retry_of' }] }, "a cause's step_id is required"],
  [{ output: 'é'.repeat(LIMITS.eventBytes / 2) }, 'limit of 16 MiB'],
  [{ event_type: 'causelog.session.erased' }, "the service's own"],
  [{ session_id: 'causelog.audit' }, "the service's own"],
])('bad input is refused by name: case %#', (fields, reason) => {
  expect(() => readProducerEvent({ ...minimal, ...fields })).toThrow(reason);
});
