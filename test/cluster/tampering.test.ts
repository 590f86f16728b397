import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parseTime, readEvent } from '#lib/events';
import * as ledger from '#lib/ledger';
import { at, event, span } from '../support/events.js';
import { connectAgent } from '../support/kafka.js';
import { Run, until } from '../support/processes.js';
import { useServer } from '../support/server.js';

// No jobs run, so a segment is sealed only when a test asks for it.
const server = useServer({ CAUSELOG_VERIFY_EVERY: '1s', CAUSELOG_KAFKA_PARTITIONS: '1' }, ['api', 'ingest']);

const asOwner = (statements: string) => server.sql(`SET session_replication_role = replica; ${statements}`);
const hex = (bytes: Buffer) => `'\\x${bytes.toString('hex')}'`;
const seal = (project: string) => server.get(`/api/v1/sessions/bystander/events/b/proof?project=${project}`);

async function verify(project: string, deep = false) {
  const text = await server.call('POST', `/api/v1/ledger/verify?project=${project}&deep=${deep}`);
  const lines = text
    .trim()
    .split('\n')
    .map((line: string) => JSON.parse(line));
  return { faults: lines.filter((line) => line.type === 'fault'), verdict: lines.at(-1) };
}

/** A project with a sealed bystander, then the three events of `victim` in one segment. */
async function prepare(project: string, isSealed: boolean) {
  await server.call('POST', '/api/v1/projects', { name: project });
  await server.send([event('bystander', 'log', { event_id: 'b' })], project);
  await server.settled(project);
  await seal(project);
  const call = (index: number) =>
    span('victim', 'llm', `s${index}`, null, {
      event_id: `v${index}`,
      timestamp: at(index),
      input_tokens: 5,
      output: 'true',
      messages: [{ role: 'user', content: `q${index}` }],
    });
  await server.send([0, 1, 2].map(call), project);
  await server.settled(project);
  if (isSealed) await seal(project);
  expect((await verify(project, true)).verdict).toMatchObject({ ok: true, unsealed: isSealed ? 0 : 3 });
  const [row] = await server.sql(
    `SELECT s.key, s.salt, s.project_id, g.id AS segment, g.log_index::int FROM sessions s JOIN projects p ON p.id = s.project_id
     JOIN events e ON e.session_key = s.key JOIN segments g ON g.id = e.segment_id WHERE p.name = $1 AND s.session_id = 'victim' LIMIT 1`,
    [project],
  );
  return { ...row, project, all: `session_key = ${row.key}`, second: `session_key = ${row.key} AND number = 1` };
}
type Scene = Awaited<ReturnType<typeof prepare>>;

/** Changes an event and recomputes every hash above it that can be had without the keys. */
async function rewriteAll({ project, project_id, salt, second, segment, log_index }: Scene) {
  const served = await server.all(`/api/v1/sessions/victim/events?project=${project}`);
  served[1].output = 'false';
  const commitments = served.map((one) => ledger.commitmentOf(salt, readEvent(one)));
  const received_at = parseTime(served[0]._causelog.received_at)!;
  const leaves = served.map((one, index) =>
    ledger.hashEvent(project, {
      ...one._causelog,
      event: readEvent(one),
      received_at,
      cache_hit: false,
      commitment: commitments[index],
    }),
  );
  const root = ledger.rootOf(leaves);
  await asOwner(`UPDATE contents SET output = 'false' WHERE ${second}; UPDATE events SET commitment = ${hex(commitments[1]!)} WHERE ${second};
    UPDATE segments SET root = ${hex(root)}, leaves = ${hex(Buffer.concat(leaves))} WHERE id = '${segment}'`);
  if (log_index === null) return;

  const rows = await server.sql('SELECT hash FROM log_nodes WHERE project_id = $1 AND level = 0 ORDER BY "index"', [
    project_id,
  ]);
  const entry = ledger.hashSegment(project, {
    id: segment,
    received_at,
    size: 3,
    root,
    spans_hash: ledger.hashSpans([['victim', 0, 3]]),
  });
  const frontier = new ledger.Frontier();
  const updates: string[] = [];
  for (const leaf of rows.map((row) => row.hash).with(log_index, entry)) {
    frontier.append(leaf, ({ level, index, hash }) =>
      updates.push(
        `UPDATE log_nodes SET hash = ${hex(hash)} WHERE (project_id, level, "index") = (${project_id}, ${level}, ${index})`,
      ),
    );
  }
  const old = ledger.parseCheckpoint(await server.get(`/api/v1/ledger/checkpoint?project=${project}`)).root;
  await asOwner(
    `${updates.join(';')}; UPDATE checkpoints SET note = replace(note, '${old.toString('base64')}', '${frontier.root().toString('base64')}')`,
  );
}

const copyOf = (where: string, changes: string) =>
  `CREATE TEMP TABLE copied AS SELECT * FROM events WHERE ${where}; UPDATE copied SET ${changes}; INSERT INTO events SELECT * FROM copied`;
const wipeText = ({ key, all }: Scene) =>
  `DELETE FROM contents WHERE ${all}; DELETE FROM messages WHERE ${all}; UPDATE sessions SET salt = NULL WHERE key = ${key}`;
const v1 = { session_id: 'victim', event_id: 'v1' };

const ATTACKS: [string, (scene: Scene) => string | Promise<void>, object][] = [
  ['change a field', ({ second }) => `UPDATE events SET input_tokens = 6 WHERE ${second}`, { kind: 'changed', ...v1 }],
  ['change text', ({ second }) => `UPDATE contents SET output = 'false' WHERE ${second}`, { kind: 'text', ...v1 }],
  [
    'change a message',
    ({ all }) => `UPDATE messages SET content = 'other' WHERE ${all} AND content = 'q1'`,
    { kind: 'text', ...v1 },
  ],
  [
    'delete',
    ({ second }) => `DELETE FROM events WHERE ${second}`,
    { kind: 'deleted', session_id: 'victim', number: 1 },
  ],
  [
    'fake an expiry',
    ({ all, key }) => `DELETE FROM events WHERE ${all}; UPDATE sessions SET expired_before = 3 WHERE key = ${key}`,
    { kind: 'deleted', session_id: 'victim', number: 2 },
  ],
  [
    'insert',
    ({ second }) => copyOf(second, `event_id = 'new', number = 3, leaf_index = 3`),
    { kind: 'inserted', session_id: 'victim', event_id: 'new' },
  ],
  ['insert a double', ({ second }) => copyOf(second, 'number = 1'), { kind: 'inserted', ...v1 }],
  [
    'insert outside any segment',
    ({ second }) => copyOf(second, `event_id = 'new', segment_id = gen_random_uuid()`),
    { kind: 'inserted', session_id: 'victim', event_id: 'new' },
  ],
  [
    'reorder',
    ({ all }) => `UPDATE events SET number = 1 - number, leaf_index = 1 - leaf_index WHERE ${all} AND number < 2`,
    { kind: 'changed', ...v1 },
  ],
  [
    'rewrite with all hashes recomputed',
    rewriteAll,
    { kind: 'segment', session_id: 'victim', segment_id: expect.any(String) },
  ],
  [
    'delete, and respell a count so that it hashes alike',
    ({ all, key, segment }) => `UPDATE segments SET spans = '[["victim",0,"+3"]]' WHERE id = '${segment}';
      DELETE FROM events WHERE ${all} AND number = 2; DELETE FROM contents WHERE ${all} AND number = 2; UPDATE sessions SET next_number = 2 WHERE key = ${key}`,
    { kind: 'segment', session_id: 'victim' },
  ],
  [
    'add an empty cause',
    ({ second }) => `UPDATE events SET causes = '[{"kind":null,"step_id":null,"session_id":null}]' WHERE ${second}`,
    { kind: 'changed', ...v1 },
  ],
  [
    'give a time that cannot be written',
    ({ second }) => `UPDATE events SET started_at = '-infinity' WHERE ${second}`,
    { kind: 'changed', ...v1 },
  ],
  [
    'hide a session behind such a time',
    ({ key }) => `UPDATE sessions SET first_received_at = 'infinity' WHERE key = ${key}`,
    { kind: 'hidden', ...v1 },
  ],
  [
    'drop a session from lists',
    ({ key }) => `UPDATE sessions SET started_at = NULL WHERE key = ${key}`,
    { kind: 'hidden', ...v1 },
  ],
  [
    'add text beside an event',
    ({ key, project_id }) =>
      `INSERT INTO contents (received_at, session_key, number, project_id, attributes) VALUES (now(), ${key}, 0, ${project_id}, '{"a":"b"}')`,
    { kind: 'text', session_id: 'victim' },
  ],
  ['fake an erasure', wipeText, { kind: 'text', ...v1 }],
  [
    'fake an erasure and its entry',
    (scene) =>
      `${wipeText(scene)}; UPDATE sessions SET next_number = 2 WHERE project_id = ${scene.project_id} AND session_id = 'causelog.audit';` +
      copyOf(
        `project_id = ${scene.project_id} AND via = 'service'`,
        `event_id = 'x', number = 1, event_type = 'causelog.erasure', causes = '[{"kind":"session","session_id":"victim","step_id":"3"}]'`,
      ),
    { kind: 'text', ...v1 },
  ],
  [
    'hide a session from queries',
    ({ key }) => `UPDATE sessions SET last_received_at = 'epoch' WHERE key = ${key}`,
    { kind: 'hidden', ...v1 },
  ],
];

describe.each(['sealed', 'unsealed'])("the database's owner, on %s data, tries to", (state) => {
  test.concurrent.each(ATTACKS.map((attack, index) => [...attack, index] as const))(
    '%s',
    async (_name, attack, fault, index) => {
      const scene = await prepare(`${state}-${index}`, state === 'sealed');
      const statements = await attack(scene);
      if (statements) await asOwner(statements);
      const { faults, verdict } = await verify(scene.project);
      expect(verdict).toMatchObject({ type: 'verdict', ok: false });
      expect(faults).toContainEqual(expect.objectContaining(fault));
      expect(faults.filter((one) => one.session_id === 'bystander')).toEqual([]);
    },
  );
});

test('a dropped sealed segment is located', async () => {
  const { project, segment, all, key, log_index } = await prepare('dropped', true);
  await asOwner(
    `DELETE FROM segments WHERE id = '${segment}'; DELETE FROM events WHERE ${all}; DELETE FROM sessions WHERE key = ${key}`,
  );
  const result = await server.cli(['verify'], { env: { CAUSELOG_PROJECT: project } });
  expect(result).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`Sealed segment ${log_index} of the log is gone`),
  });
});

test('swapped sealed segments are located', async () => {
  const { project, project_id, segment } = await prepare('swapped', true);
  const where = `WHERE project_id = ${project_id} AND log_index`;
  await asOwner(
    `UPDATE segments SET log_index = -log_index ${where} > 0; UPDATE segments SET log_index = 3 + log_index ${where} < 0`,
  );
  expect((await verify(project)).faults).toContainEqual(
    expect.objectContaining({ kind: 'segment', segment_id: segment }),
  );
});

test("a cut tail is caught by the kept checkpoint, stops the sealer, and is caught by an auditor's copy even after a restart", async () => {
  const { project, project_id, segment, all, key } = await prepare('cut', true);
  const env = { CAUSELOG_PROJECT: project };
  const own = `${server.dataDir}/auditor.txt`;
  writeFileSync(own, (await server.cli(['ledger', 'checkpoint'], { env })).stdout);
  await server.call('POST', `/api/v1/erasures?project=${project}`, { session_id: 'bystander' });
  const mine = `project_id = ${project_id}`;
  await asOwner(`DELETE FROM segments WHERE id = '${segment}'; DELETE FROM events WHERE ${all}; DELETE FROM sessions WHERE key = ${key};
    DELETE FROM checkpoints WHERE ${mine} AND size = 3; DELETE FROM log_nodes WHERE ${mine} AND level = 0 AND "index" = 2`);
  expect((await verify(project)).faults).toMatchObject([
    { kind: 'checkpoint', message: expect.stringContaining('covers 3 segments, but the log has only 2') },
  ]);
  await expect(seal(project)).rejects.toThrow('409');
  expect(await server.all(`/api/v1/alerts?project=${project}`)).toMatchObject([
    { kind: 'integrity', summary: expect.stringContaining('Sealing has stopped') },
  ]);

  // Someone with the keys can sign what is left, but not unseen.
  expect((await new Run(['ledger', 'restart', '--reason', 'Restored'], server.env).result()).stdout).toContain(
    'cut: restarted',
  );
  expect(await server.cli(['verify'], { env })).toMatchObject({ code: 0 });
  expect(await server.cli(['verify', '--checkpoint', own], { env })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('history has been rewritten'),
  });
});

test('changed graphs, totals and metrics are caught by --deep, and a rebuild mends them', async () => {
  const { project, project_id, all, key } = await prepare('derived', true);
  await asOwner(`UPDATE steps SET status = 'error' WHERE ${all} AND step_id = 's1'; UPDATE sessions SET input_tokens = 1 WHERE key = ${key};
    INSERT INTO edges VALUES (${key}, ${project_id}, 's2', 'depends_on', 'victim', 's0'); UPDATE rollups SET tokens = 0 WHERE project_id = ${project_id}`);
  expect((await verify(project)).verdict.ok).toBe(true);
  const { faults } = await verify(project, true);
  for (const cause of ["step's status", "session's input_tokens", 'edges', 'llm metrics']) {
    expect(faults).toContainEqual(
      expect.objectContaining({ kind: 'derived', message: expect.stringContaining(cause) }),
    );
  }
  expect(await server.cli(['rebuild'], { env: { CAUSELOG_PROJECT: project } })).toMatchObject({ code: 0 });
  expect((await verify(project, true)).verdict.ok).toBe(true);
});

test('the service does not sign a bundle over a faked erasure', async () => {
  await asOwner(wipeText(await prepare('bundled', true)));
  const result = await server.cli(['export', 'victim', '--format', 'bundle'], { env: { CAUSELOG_PROJECT: 'bundled' } });
  expect(result).toMatchObject({ code: 1, stdout: expect.not.stringContaining('manifest') });
});

test.each([
  'UPDATE events SET status = NULL',
  'DELETE FROM events',
  'TRUNCATE events',
  `UPDATE contents SET output = ''`,
  'DELETE FROM contents',
  `UPDATE messages SET content = ''`,
  'DELETE FROM messages',
  'UPDATE segments SET size = 0',
  'DELETE FROM segments',
  'DELETE FROM checkpoints',
])("the service's own role is refused: %s", async (statement) => {
  await expect(server.sql(statement)).rejects.toThrow('append-only');
});

test('a replay of Kafka from the start brings no erased text back', async () => {
  const agent = await connectAgent(server);
  await agent.send([
    agent.record(event('replayed', 'log', { output: 'forget me' })),
    { key: 'replayed', value: Buffer.from('unreadable') },
  ]);
  await server.settled();
  await server.cli(['erase', 'replayed']);
  expect(await server.all('/api/v1/parked')).toEqual([]);
  await server.sql('UPDATE kafka_offsets SET next_offset = 0 WHERE project_id = 1');
  await server.settled();
  expect(await server.dump()).not.toContain('forget me');
});

test('the verification job raises an alert that names the event', async () => {
  const { project, second } = await prepare('patrolled', true);
  await server.start('jobs');
  await until(
    async () =>
      (await server.sql('SELECT FROM projects WHERE name = $1 AND verified_segments = 3', [project])).length > 0,
    'a first check',
  );
  expect(await server.all(`/api/v1/alerts?project=${project}`)).toEqual([]);
  await asOwner(`UPDATE contents SET output = 'false' WHERE ${second}`);
  const alert = await until(async () => (await server.all(`/api/v1/alerts?project=${project}`))[0], 'the alert');
  expect(alert).toMatchObject({ kind: 'integrity', status: 'firing' });
  expect(alert.evidence.faults).toContainEqual(expect.objectContaining(v1));
});
