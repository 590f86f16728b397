import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, test } from 'vitest';
import { pythonWith } from '../support/python.js';
import { useServer } from '../support/server.js';

const VERIFIER = fileURLToPath(new URL('../../clients/examples/verify_bundle.py', import.meta.url));
const AWKWARD = 'nul \0 separators \u2028\u2029\u0085\r\n emoji 🧾';
const FULL = 'full 🧾';

const server = useServer();

const everyField = (index: number) => ({
  event_id: `e${index}`,
  session_id: FULL,
  event_type: 'llm.ended',
  timestamp: index === 0 ? '0001-01-01T00:00:00.000001Z' : '2027-01-01T10:00:00.123456+02:00',
  context_trace_id: 'trace',
  producer_id: 'producer',
  seq: index,
  monotonic_ns: '9007199254740993',
  agent: 'agent é',
  step_id: `step-${index}`,
  parent_step_id: 'parent',
  causes: [
    { kind: 'retry_of', step_id: 'earlier' },
    { kind: 'handoff_from', step_id: 'elsewhere', session_id: 'other' },
  ],
  name: '',
  started_at: '1969-12-31T23:59:59.999999Z',
  status: 'error',
  error_type: 'timeout',
  error_message: 'too slow',
  input: AWKWARD,
  output: 'the answer',
  messages: [
    { role: 'user', content: AWKWARD },
    { role: 'tool', content: '', name: 'search', tool_calls: '[]', tool_call_id: 'call' },
  ],
  provider: 'provider',
  model_requested: 'asked',
  model_served: 'served',
  input_tokens: 50,
  output_tokens: 40,
  cache_read_tokens: 30,
  cache_write_tokens: 0,
  reasoning_tokens: 10,
  cost_usd: [0.1, 1e-9, 2][index % 3],
  // U+FF5E precedes the emoji in UTF-8, and follows it in UTF-16. JavaScript puts "9" before "10".
  attributes: { '🧾': 'a', '\uff5e': AWKWARD, 9: '', 10: 'b', ...(index === 1 && { cache_hit: 'true' }) },
});
const plain = (session_id: string, event_id: string) => ({ event_id, session_id, event_type: 'log', output: 'words' });

let python: string;
let key: string;
let full: string;

async function output(args: string[], env = {}) {
  const { code, stdout, stderr } = await server.cli(args, { env });
  expect(code, stderr).toBe(0);
  return stdout;
}

const bundleOf = (...args: string[]) => output(['export', ...args, '--format', 'bundle']);

function verify(bundle: string, trusted = key) {
  const files = [`${server.dataDir}/bundle.jsonl`, `${server.dataDir}/log.key`];
  writeFileSync(files[0]!, bundle);
  writeFileSync(files[1]!, trusted);
  const { status, stdout, stderr } = spawnSync(python, [VERIFIER, ...files], { encoding: 'utf8' });
  return { status, said: stdout + stderr };
}

const accepted = (sessions: number, events: number) => ({
  status: 0,
  said: `Verified. Sessions: ${sessions}. Events: ${events}.\n`,
});
const refused = (cause: string) => ({ status: 1, said: expect.stringContaining(cause) });
const without = (bundle: string, part: string) =>
  bundle
    .split('\n')
    .filter((line) => !line.includes(part))
    .join('\n');

beforeAll(async () => {
  python = await pythonWith(['cryptography==51.0.1']);
  for (const batch of [[0, 1, 2], [3], [4, 5, 6, 7, 8]]) {
    await server.send([...batch.map(everyField), plain('erased', `e${batch[0]}`)]);
    await server.settled();
  }
  await output(['erase', 'erased', '--reason', 'Asked for']);
  await server.send([plain('erased', 'late')]);
  await server.sealed();
  [key, full] = await Promise.all([output(['ledger', 'key']), bundleOf(FULL)]);
}, 300_000);

test('accepts a session with every field set, over several segments', () => {
  expect(full.match(/"type":"segment"/g)!.length).toBeGreaterThanOrEqual(3);
  expect(full).toContain('"cache_hit":true');
  expect(full).toContain('9007199254740993');
  expect(verify(full)).toEqual(accepted(1, 9));
});

test('accepts an erased session with a later arrival, but no text in it', async () => {
  const bundle = await bundleOf('erased');
  expect(bundle).toContain('"commitment":null');
  expect(verify(bundle)).toEqual(accepted(1, 4));
  expect(verify(bundle.replace('"output":null', '"output":"words"'))).toEqual(refused('has text'));
});

test('accepts a period, but not with a session left out', async () => {
  const bundle = await bundleOf('--from', '0001-01-01T00:00:00Z', '--to', '9999-01-01T00:00:00Z');
  expect(verify(bundle)).toEqual(
    accepted(bundle.match(/"type":"session"/g)!.length, bundle.match(/"type":"event"/g)!.length),
  );
  expect(verify(without(bundle, '"session_id":"erased","'))).toEqual(refused('not those of the manifest'));
});

test.each([
  ['changed text', 'the answer', 'an answer', "the text of event 'e0' was changed"],
  ['a changed message', '"name":"search"', '"name":"delete"', "the text of event 'e0' was changed"],
  ['a changed field', '"output_tokens":40', '"output_tokens":41', "event 'e0' is not in the log"],
  ['a change past 2^53', '9007199254740993', '9007199254740992', "event 'e0' is not in the log"],
  ['an added field', '"role":"user"', '"role":"user","approved":"yes"', 'unknown fields'],
  ['a field added to a line', '"via":', '"approved":true,"via":', 'unknown fields'],
  ['a repeated field', '"output":', '"output":"forged","output":', 'repeated'],
])('rejects %s', (_, from, to, cause) => {
  expect(verify(full.replace(from, to))).toEqual(refused(cause));
});

test.each([1, 8])('rejects a bundle without event %i', (number) => {
  expect(verify(without(full, `"event_id":"e${number}"`))).toEqual(refused(`event number ${number} is missing`));
});

test('rejects a removed last event that is covered up', () => {
  const cut = without(full, '"event_id":"e8"').replace('"end_number":9', '"end_number":8');
  expect(verify(cut)).toEqual(refused('not those of the manifest'));
  expect(verify(without(cut, '"type":"manifest"'))).toEqual(refused('ends before its manifest'));
});

test("rejects another log's key", async () => {
  await output(['projects', 'create', 'other']);
  await server.sealed('other');
  const other = await output(['ledger', 'key'], { CAUSELOG_PROJECT: 'other' });
  expect(verify(full, other)).toEqual(refused('not signed by the given key'));
});
