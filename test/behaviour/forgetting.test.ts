import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { at, event, span } from '../support/events.js';
import { until } from '../support/processes.js';
import { useServer } from '../support/server.js';

const server = useServer({ CAUSELOG_EXPIRE_EVERY: '1s', CAUSELOG_VERIFY_EVERY: '1s', CAUSELOG_COMPACT_EVERY: '1s' });

/** A run in which every piece of free text holds `word`. */
const run = (session: string, word: string, user_id = `${word}-user`) => [
  event(session, 'session.started', {
    name: word,
    timestamp: at(0),
    attributes: { objective_type: word, feature: word, version: word, user_id },
  }),
  span(session, 'llm', 'ask', 'job', {
    timestamp: at(2),
    started_at: at(1),
    input_tokens: 10,
    cost_usd: 0.5,
    messages: [{ role: word, content: word }],
  }),
  span(session, 'llm', 'again', 'job', { timestamp: at(2), input_tokens: 99, attributes: { cache_hit: 'true' } }),
  span(session, 'tool', 'act', 'job', {
    timestamp: at(3),
    name: word,
    input: word,
    output: word,
    status: 'error',
    error_message: word,
  }),
  span(session, 'task', 'job', null, { timestamp: at(4), name: word, agent: word }),
];
const verified = async (project = 'default') => {
  const { stdout } = await server.cli(['verify', '--deep'], { env: { CAUSELOG_PROJECT: project } });
  expect(stdout).toMatch(/^Verified/);
};
const figures = (project: string) =>
  Promise.all(
    ['tokens', 'cost', 'llm_latency', 'tool_failure_rate', 'tasks_per_objective'].map((name) =>
      server.get(`/api/v1/metrics/${name}?project=${project}&bucket=1h`),
    ),
  );

test('an erasure removes every copy of the text, keeps the figures and proofs, and outlasts a replay', async () => {
  const events = [
    ...run('one', 'private', 'u\0"1'),
    ...run('two', 'private', 'u\0"1'),
    ...run('other', 'public', 'u\0"12'),
  ];
  for (const one of events) await server.send([one]);
  await server.send([{ ...events[3], output: 'private, and in conflict' }]);
  await server.settled();
  const before = await figures('default');

  const body = { attribute: { key: 'user_id', value: 'u\0"1' }, reason: 'Request 7' };
  expect(await server.call('POST', '/api/v1/erasures', body)).toEqual({ erased: ['one', 'two'] });
  await server.send([...events, event('one', 'log', { output: 'private, and late' })]);
  await server.settled();

  const reads = [
    'sessions',
    'sessions/one',
    'sessions/one/events',
    'sessions/one/graph',
    'sessions/one/export',
    'sessions/causelog.audit/events',
  ];
  const answers = await Promise.all(
    [...reads, 'metrics/tool_calls?group_by=agent,tool,objective_type,feature'].map((path) =>
      server.get(`/api/v1/${path}`),
    ),
  );
  expect(JSON.stringify(answers)).not.toContain('private');
  expect(answers[1]).toMatchObject({
    erased: true,
    objective: '(erased)',
    user_id: null,
    event_count: 6,
    input_tokens: 10,
  });
  expect(answers.at(-1).data.map((row) => [row.group.agent, row.value])).toEqual([
    ['(erased)', 2],
    ['public', 1],
  ]);
  expect(answers[5].data.find((one) => one.event_type === 'causelog.erasure').attributes).toEqual({
    reason: 'Request 7',
    attribute: 'user_id',
  });
  expect(await figures('default')).toEqual(before);
  if (server.mode === 'cluster') {
    const dump = await server.dump();
    expect([dump.includes('public'), dump.includes('private')]).toEqual([true, false]);
  }

  await verified();
  const file = `${server.dataDir}/erased.jsonl`;
  writeFileSync(file, await server.get('/api/v1/sessions/one/export?format=bundle'));
  const { stdout } = await server.cli(['verify', file, '--key', await server.get('/api/v1/ledger/key')]);
  expect(stdout).toContain('6 events in 1 session, 1 of them erased');
});

test('a mistyped session, and the audit trail itself, are refused', async () => {
  expect(await server.cli(['erase', 'absent'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no such session'),
  });
  expect(await server.cli(['erase', 'causelog.audit'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cannot be erased'),
  });
});

test('retention expires idle sessions, and leaves the rest verifiable and the metrics whole, also after a rebuild', async () => {
  const get = (path: string) => server.request(`/api/v1/${path}`, { headers: { 'causelog-project': 'short' } });
  await server.call('POST', '/api/v1/projects', { name: 'short' });
  expect(await server.get('/api/v1/retention?project=short')).toEqual({ idle_for: null });
  await server.send([...run('idle', 'old'), ...run('busy', 'new')], 'short');
  await server.settled('short');
  const before = await figures('short');

  await server.call('PUT', '/api/v1/retention?project=short', { idle_for: '5s' });
  await until(
    async () =>
      (await server.send([event('busy', 'log', { timestamp: at(9) })], 'short')) &&
      (await get('sessions/idle')).status === 404,
    'the expiry',
  );
  await server.call('PUT', '/api/v1/retention?project=short', { idle_for: null });
  expect(await server.all('/api/v1/sessions?project=short')).toMatchObject([{ session_id: 'busy', task_count: 1 }]);
  expect(
    await server.all('/api/v1/sessions/causelog.audit/events?project=short&event_type=causelog.expiry'),
  ).toMatchObject([{ causes: [{ session_id: 'idle', step_id: '5' }] }]);
  expect(await figures('short')).toEqual(before);
  await verified('short');

  expect(await server.cli(['rebuild'], { env: { CAUSELOG_PROJECT: 'short' } })).toMatchObject({ code: 0 });
  expect(await figures('short')).toEqual(before);
  await server.send([event('idle', 'log')], 'short');
  await server.settled('short');
  expect(await (await get('sessions/idle/events')).json()).toMatchObject({ data: [{ _causelog: { number: 5 } }] });
  await verified('short');
});

test('an honest log under load, erasure, retention and rebuilds raises no false alarm', async () => {
  await server.call('POST', '/api/v1/projects', { name: 'busy' });
  await server.call('PUT', '/api/v1/retention?project=busy', { idle_for: '2s' });
  if (server.mode === 'cluster') await server.start('jobs');
  const acts = async (type: string) =>
    (await server.all(`/api/v1/sessions/causelog.audit/events?project=busy&event_type=causelog.${type}`)).length;
  let isBusy = true;
  const writers = [0, 1, 2, 3, 4, 5].map(async (writer) => {
    for (let turn = 0; isBusy; turn++) {
      const session = `w${writer}-${turn}`;
      await server.send([...run(session, `word-${turn % 3}`), event('shared', 'log', { timestamp: at(1) })], 'busy');
      if (turn % 2 === 0) await server.call('POST', '/api/v1/erasures?project=busy', { session_id: session });
      if (writer === 0 && turn % 8 === 3) await server.call('POST', '/api/v1/ledger/rebuild?project=busy');
    }
  });
  for (let rounds = 0; rounds < 4 || (await acts('expiry')) < 3 || (await acts('rebuild')) < 1; rounds++)
    await verified('busy');
  isBusy = false;
  await Promise.all(writers);
  await server.sealed('busy');
  await verified('busy');
  expect(await acts('erasure')).toBeGreaterThan(5);
  expect(await server.all('/api/v1/alerts?project=busy')).toEqual([]);
  expect(server.logs).not.toMatch(/deadlock|ERROR/);
});
