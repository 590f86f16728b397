import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FORMAT_NAMES, continuation, earlierSessionIds, readSource } from '#lib/formats';
import { parseRepr } from '../src/python.js';
import { read } from './read.js';
import { audit, chat, jsonl, said, samples } from './samples.js';

const ids = ({ events }) => events.map(({ session_id, event_id }) => `${session_id} ${event_id}`);
const SECRET = `sk-proj-${'a1B2'.repeat(12)}`;

describe.each(FORMAT_NAMES)('%s', (format) => {
  const sample = samples[format];

  test('is recognised, and reads the same when named', async () => {
    const result = await read(sample);
    expect(result).toMatchObject({ format, problems: [] });
    expect(new Set(ids(result)).size).toBe(result.events.length);
    expect((await read(sample, { format })).events).toEqual(result.events);
  });

  test('gives the same events however the text was saved', async () => {
    const { events } = await read(sample);
    const saved = ['\r\n', '\r', ' \n'].map((end) => sample.replaceAll('\n', end));
    for (const text of [...saved, `\ufeff${sample}`, sample.trimEnd(), `${sample}\n\n`]) {
      expect((await read(text)).events).toEqual(events);
    }
  });

  test('gives the same events wherever its chunks end', async () => {
    // Past the start, which is gathered whole to recognise the format.
    const times = Math.ceil(1.1e6 / sample.length);
    const padding =
      /^[[{]/.test(sample) && format !== 'bracketed' ? `${' '.repeat(sample.length)}\n` : '\n'.repeat(sample.length);
    const head = Buffer.from(sample + padding.repeat(times));
    const tail = Buffer.from(sample.replaceAll('\n', '\r\n'));
    const whole = await read([head, tail]);
    expect((await read([head, ...[...tail].map((byte) => Buffer.of(byte))])).events).toEqual(whole.events);
  });

  test('numbers its events without gaps', async () => {
    const numbers = (await read(sample)).events.map(({ seq }) => seq).filter((seq) => seq !== undefined);
    expect(numbers).toEqual(numbers.map((_seq, index) => index));
  });

  test('survives any damage, with events or a problem', async () => {
    const cut = fc.nat(sample.length);
    await fc.assert(
      fc.asyncProperty(cut, cut, fc.string(), async (from, to, noise) => {
        const { events, problems } = await read(sample.slice(0, from) + noise + sample.slice(to), { format });
        expect(events.length + problems.length > 0 || from < 60).toBe(true);
      }),
      { seed: 1, numRuns: 150 },
    );
  });
});

describe('ids', () => {
  test('identical runs in one file stay distinct, and appended runs leave the earlier ones alone', async () => {
    const once = await read(samples.react);
    const twice = await read(samples.react + samples.react);
    expect(twice.sessions).toEqual([once.sessions[0], `${once.sessions[0]}-2`]);
    expect(twice.events.slice(0, once.events.length)).toEqual(once.events);
  });

  test('runs that begin alike are different sessions', async () => {
    const other = await read(samples.react.replace('Finish[Runner]', 'Finish[Broad]'));
    expect(other.sessions).not.toEqual((await read(samples.react)).sessions);
  });

  test('a secret reaches neither an event nor an id', async () => {
    const withKey = (key) => read(jsonl({ messages: [{ role: 'user', content: `Use ${key}` }] }));
    const [one, other] = [await withKey(SECRET), await withKey(SECRET.replace('a1B2', 'c3D4'))];
    expect(JSON.stringify(one.events)).not.toContain('a1B2');
    expect(ids(one)).toEqual(ids(other));
    const named = await read(jsonl(audit(0, 'task_execution_start', { session_id: SECRET })));
    expect(named.sessions[0]).toMatch(/^redacted-/);
  });

  test.each(['audit-json', 'autogen-log', 'causelog'])(
    'a %s log that grows keeps its earlier events',
    async (format) => {
      const lines = samples[format].split(/(?<=\n)/);
      const { events } = await read(samples[format]);
      for (let count = 2; count < lines.length; count++) {
        const early = (await read(lines.slice(0, count).join(''))).events.filter(
          ({ event_id }) => !event_id.startsWith('end-'),
        );
        expect(events.slice(0, early.length)).toEqual(early);
      }
    },
  );

  test('the files of a rotated log are producers of one session, with no id in common', async () => {
    const lines = samples['audit-json'].split(/(?<=\n)/);
    const [first, second] = [await read(lines.slice(0, 4).join('')), await read(lines.slice(4).join(''))];
    expect(second.sessions).toEqual(first.sessions);
    expect(second.events[0].producer_id).not.toBe(first.events[0].producer_id);
    expect(ids(second).filter((id) => ids(first).includes(id))).toEqual([]);
  });

  test('a run that has grown continues its earlier session, and one that went another way does not', async () => {
    const start = said('user', 'bot', 'Hello') + said('bot', 'user', 'Hi');
    const early = await read(start);
    const stored = early.events.map(({ event_id }) => event_id);
    const [grown] = (await read(start + said('user', 'bot', 'More'))).runs;
    expect(earlierSessionIds(grown)).toContain(early.sessions[0]);
    const rest = continuation(grown, early.sessions[0], stored)!.map(({ event }) => event);
    expect(rest).toMatchObject([
      { session_id: early.sessions[0], output: 'More', seq: stored.length },
      { event_type: 'task.ended', seq: stored.length + 1 },
      { event_type: 'session.ended', seq: stored.length + 2 },
    ]);
    const [other] = (await read(start + said('user', 'bot', 'Less'))).runs;
    expect(continuation(other, early.sessions[0], [...stored, ...rest.map(({ event_id }) => event_id)])).toBeNull();
  });
});

describe('JSON', () => {
  test('a bad line is reported by number, and its neighbours are read', async () => {
    const good = JSON.stringify({ messages: chat });
    const { problems, sessions } = await read(`{"messages": [{"ro\n${good}\n\nnonsense\n{"other": 1}\n${good}\n`);
    expect(problems.map(({ line }) => line)).toEqual([1, 4, 5]);
    expect(sessions).toHaveLength(2);
  });

  test('a syntax error in a document names its line, after the records before it', async () => {
    const record = JSON.stringify({ messages: chat });
    const { problems, sessions } = await read(`[\n${record},\n{"messages": nope, "and": "so on and on"},\n${record}]`);
    expect(sessions).toHaveLength(1);
    expect(problems).toMatchObject([{ line: 3, fatal: true }]);
    expect((await read(`[\n${record},\n{"mess`)).problems).toMatchObject([{ message: 'the JSON is cut short' }]);
  });

  test.each([['\n'], ['']])('big integers keep their digits, and any key is a key', async (gap) => {
    const { events } = await read(
      `[${gap}{"id": 9007199254740993, "__proto__": "x", "messages": ${JSON.stringify(chat)}}]`,
    );
    expect(Object.entries(events[0].attributes)).toEqual(
      expect.arrayContaining([
        ['id', '9007199254740993'],
        ['__proto__', 'x'],
      ]),
    );
  });

  test('an endless array yields its runs as it goes', async () => {
    const element = Buffer.from(`${JSON.stringify({ messages: chat })},`.repeat(100));
    function* endless() {
      yield Buffer.from('[');
      for (;;) yield element;
    }
    let runs = 0;
    for await (const items of readSource(endless())) {
      runs += items.filter(({ kind }) => kind === 'run').length;
      if (runs > 0) break;
    }
    expect(runs).toBeGreaterThan(0);
  });

  test('deep nesting is a problem, not a crash', async () => {
    const deep = `{"messages":${JSON.stringify(chat)},"x":${'['.repeat(50_000)}${']'.repeat(50_000)}}\n`;
    const { problems, sessions } = await read(deep + jsonl({ messages: chat }));
    expect(problems).toMatchObject([{ line: 1 }]);
    expect(sessions).toHaveLength(1);
  });
});

test.each([
  ['', /empty/],
  ['Dear diary,\nnothing happened.', /not recognised/],
  ['{\n"spans": []\n}', /not recognised/],
  [Buffer.from(`\ufeff${samples.react}`, 'utf16le'), /not UTF-8/],
  [`// saved today\n${samples.messages}`, /begins only at line 2/],
  [Buffer.from(samples.messages, 'latin1'), /not UTF-8/],
])('a source of no use is refused by cause (%#)', async (source, cause) => {
  const { events, problems } = await read(source);
  expect(events).toEqual([]);
  expect(problems.at(-1)).toMatchObject({ fatal: true, message: expect.stringMatching(cause) });
});

test("Python's repr is read like JSON", () => {
  const repr = (value) =>
    JSON.stringify(value, (_key, item) => (typeof item === 'string' ? `s${item}` : item)).replace(
      /"(?:[^"\\]|\\.)*"|null|true|false/g,
      (word) => ({ null: 'None', true: 'True', false: 'False' })[word] ?? word,
    );
  const leaf = fc.oneof(fc.constant(null), fc.boolean(), fc.integer(), fc.string());
  fc.assert(
    fc.property(fc.array(fc.dictionary(fc.stringMatching(/^[a-z]+$/), fc.array(leaf))), (value) => {
      const marked = JSON.stringify(value, (_key, item) => (typeof item === 'string' ? `s${item}` : item));
      expect(parseRepr(repr(value))).toEqual(JSON.parse(marked));
    }),
    { seed: 1 },
  );
  expect(parseRepr(String.raw`A(b='it\'s \x1b\U0001f331', c=<K.X: 'x'>, d=(1,))`)).toEqual({
    b: "it's \x1b🌱",
    c: "<K.X: 'x'>",
    d: [1],
  });
  for (const broken of ["A(b='x", '[1, 2', '{1}', '1 2', '['.repeat(100_000)])
    expect(parseRepr(broken)).toBeUndefined();
});
