import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { parseTime, readEvent, stringifyJson, toJsonEvent } from '#lib/events';
import * as ledger from '#lib/ledger';
import { Random } from '../../bench/random.js';
import { at, event } from '../support/events.js';
import { messySession } from '../support/messy-sessions.js';
import { Run, until } from '../support/processes.js';
import { startReceiver } from '../support/receiver.js';
import { useServer } from '../support/server.js';

const receiver = await startReceiver();
const server = useServer({ CAUSELOG_CHECKPOINT_WEBHOOK_URL: receiver.url });
const bytes = (text: string) => Buffer.from(text, 'base64');
const offline = (args: string[], input?: string) => new Run(['verify', ...args], {}, input).result();

async function save(name: string, args: string[]) {
  const { code, stdout, stderr } = await server.cli(args);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  writeFileSync(`${server.dataDir}/${name}`, stdout);
  return `${server.dataDir}/${name}`;
}

let key: string;
let checkpoint: string;
let bundle: string;

beforeAll(async () => {
  const random = new Random(5);
  const messy = [0, 1, 2].flatMap((index) => messySession(random, `messy-${index}`, { size: 30 }));
  const talk = (session: string, output: string) =>
    Array.from({ length: 6 }, (_, seq) =>
      toJsonEvent(
        readEvent(
          event(session, 'llm.ended', {
            seq,
            output,
            timestamp: at(seq),
            messages: [{ role: 'user', content: output }],
          }),
        ),
      ),
    );
  for (const batch of random.cut(
    random.shuffled([
      ...messy.map(toJsonEvent),
      ...talk('mine', 'my words\u2028\\":'),
      ...talk('theirs', 'their words'),
    ]),
    30,
  )) {
    await server.request('/api/v1/events', { method: 'POST', body: stringifyJson(batch) });
    await server.settled();
  }
  bundle = await save('mine.jsonl', ['export', 'mine', '--format', 'bundle']);
  [key, checkpoint] = await Promise.all([
    save('log.key', ['ledger', 'key']),
    save('kept.txt', ['ledger', 'checkpoint']),
  ]);
});

test('an honest log verifies, deeply too', async () => {
  expect(await server.cli(['verify', '--deep', '--key', key])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Verified\. \d+ events/),
  });
});

test('an inclusion proof leads from an event to the signed checkpoint', async () => {
  const [, second] = await server.all('/api/v1/sessions/mine/events');
  const proof = await server.get(`/api/v1/sessions/mine/events/${second.event_id}/proof`);
  const { size, root } = ledger.parseCheckpoint(
    ledger.openNote(proof.checkpoint, [ledger.parseVerifier(readFileSync(key, 'utf8').trim())]),
  );
  const head = {
    ...proof.segment,
    received_at: parseTime(proof.segment.received_at),
    root: bytes(proof.segment.root),
    spans_hash: bytes(proof.segment.spans_hash),
  };
  const served = readEvent(second);
  const commitment = ledger.commitmentOf(bytes(proof.salt), served);
  const leaf = ledger.hashEvent('default', {
    ...second._causelog,
    event: served,
    received_at: head.received_at,
    cache_hit: false,
    commitment,
  });
  expect(ledger.verifyInclusion(leaf, proof.event.leaf_index, head.size, proof.event.proof.map(bytes), head.root)).toBe(
    true,
  );
  expect(
    ledger.verifyInclusion(ledger.hashSegment('default', head), head.log_index, size, head.proof.map(bytes), root),
  ).toBe(true);
});

test('any two checkpoints are consistent, and the latest reaches the webhook', async () => {
  const all = (await server.all('/api/v1/ledger/checkpoints?limit=2')).map(({ note }) => ledger.parseCheckpoint(note));
  expect(all.length).toBeGreaterThan(1);
  for (const [index, newer] of all.entries()) {
    for (const older of all.slice(index)) {
      const { proof } = await server.get(`/api/v1/ledger/consistency?from=${older.size}&to=${newer.size}`);
      expect(ledger.verifyConsistency(older.size, newer.size, proof.map(bytes), older.root, newer.root)).toBe(true);
    }
  }
  const latest = await server.get('/api/v1/ledger/checkpoint');
  await until(
    () => receiver.received.some(({ body }) => JSON.parse(body).data.checkpoint === latest),
    'the checkpoint',
  );
});

test("a bundle verifies with no server, however it was saved, and holds no other session's text or id", async () => {
  const text = readFileSync(bundle, 'utf8');
  expect(text).toContain('my words');
  expect(text).not.toMatch(/their words|"theirs"|messy-/);
  const verified = { code: 0, stdout: expect.stringContaining('6 events in 1 session') };
  expect(await offline([bundle, '--key', readFileSync(key, 'utf8')])).toMatchObject(verified);
  expect(await offline(['-', '--key', key], `\ufeff${text.replaceAll('\n', '\r\n')}\r\n`)).toMatchObject(verified);
  const doubled = text.replace('"output":', '"output":"forged","output":');
  expect(await offline(['-', '--key', key], doubled)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('repeated'),
  });
  expect(await offline([bundle, '--key', key, '--checkpoint', ''])).toMatchObject({ code: 1 });
  expect(await offline([bundle])).toMatchObject({ code: 1, stderr: expect.stringContaining('needs --key') });
});

const lastEvent = (lines: any[]) => lines.findLastIndex((line) => line.type === 'event');

test.each<[string, (lines: any[]) => unknown, string]>([
  ['changed text', (lines) => (lines[3].event.output = 'other words'), 'text changed'],
  ['a changed message', (lines) => (lines[3].event.messages[0].content = ''), 'text changed'],
  ['an added field', (lines) => (lines[3].event.approved = true), 'approved'],
  ['an added note of receipt', (lines) => (lines[3].event._causelog = { via: 'service' }), '_causelog'],
  ['a changed field', (lines) => (lines[3].event.status = 'error'), 'has been changed'],
  ['its first event removed', (lines) => lines.splice(3, 1), 'lacks its event number 0'],
  ['its last event removed', (lines) => lines.splice(lastEvent(lines), 1), 'lacks its event number 5'],
  [
    'its last event removed and its range cut',
    (lines) => lines.splice(lastEvent(lines), 1) && lines[1].end_number--,
    'signed manifest',
  ],
  ['an event doubled', (lines) => lines.splice(3, 0, lines[3]), 'out of place'],
  ['a changed time of receipt', (lines) => (lines[2].received_at = at(0)), 'does not cover'],
  [
    'a faked erasure',
    (lines) =>
      lines.forEach((line) =>
        line.event ? Object.assign(line.event, { output: null, messages: null }) : (line.salt &&= null),
      ),
    'signed manifest',
  ],
  ['no manifest', (lines) => lines.pop(), 'cut short'],
])('a bundle with %s is refused', async (_name, change, cause) => {
  const lines = readFileSync(bundle, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  change(lines);
  const result = await offline(['-', '--key', key], lines.map((line) => JSON.stringify(line)).join('\n'));
  expect(result).toMatchObject({ code: 1, stdout: expect.stringContaining(cause) });
});

test('a bundle of a period holds every session that started in it', async () => {
  const file = await save('period.jsonl', [
    'export',
    '--from',
    '2020-01-01T00:00:00Z',
    '--to',
    '2100-01-01T00:00:00Z',
    '--format',
    'bundle',
  ]);
  const events = (await server.all('/api/v1/sessions')).reduce((sum, session) => sum + session.event_count, 0);
  const { stdout } = await server.cli(['verify', file, '--key', key, '--checkpoint', checkpoint, '--json']);
  expect(JSON.parse(stdout)).toMatchObject({
    ok: true,
    sessions: 5,
    events,
    scope: expect.stringContaining('period 2020'),
  });
});

test('after a rotation both keys sign once, and old checkpoints and bundles still verify', async () => {
  const fresh = (await server.cli(['ledger', 'rotate'])).stdout.trim();
  expect(fresh).not.toBe(readFileSync(key, 'utf8').trim());
  const handover = (await server.all('/api/v1/ledger/checkpoints')).filter(
    ({ note }) => note.match(/^— /gm).length === 2,
  );
  expect(handover).toHaveLength(1);
  await server.send([event('mine', 'log')]);
  await server.sealed();
  expect(await server.cli(['verify', '--key', fresh, '--checkpoint', checkpoint])).toMatchObject({ code: 0 });
  expect(await server.cli(['verify', '--key', key])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('no trusted key'),
  });
  expect(await offline([bundle, '--key', await save('all.key', ['ledger', 'key'])])).toMatchObject({ code: 0 });
});

test('a lost key has a recorded way forward, and the old checkpoint still agrees with the log', async () => {
  await server.stop();
  const restart = () => new Run(['ledger', 'restart', '--reason', 'The disk died'], server.env).result();
  expect((await restart()).stdout).toContain('left alone');
  renameSync(`${server.dataDir}/keys.json`, `${server.dataDir}/lost.json`);
  expect(await restart()).toMatchObject({ code: 0, stdout: expect.stringContaining('restarted') });
  await server.startAll();
  await server.send([event('mine', 'log')]);
  await server.sealed();
  expect(await server.cli(['verify', '--deep', '--checkpoint', checkpoint])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('/default/1'),
  });
  expect(await server.all('/api/v1/sessions/causelog.audit/events?event_type=causelog.ledger.restarted')).toMatchObject(
    [{ attributes: { reason: 'The disk died' } }],
  );
});
