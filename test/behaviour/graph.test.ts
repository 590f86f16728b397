import { expect, test } from 'vitest';
import { at, event, span } from '../support/events.js';
import { useServer } from '../support/server.js';

const server = useServer();

/** Records each event in a batch of its own. */
async function oneByOne(events: any[]) {
  for (const one of events) {
    await server.send([one]);
    await server.settled();
  }
  return server.get(`/api/v1/sessions/${events[0].session_id}`);
}
const nodes = (session: string) => server.all(`/api/v1/sessions/${session}/graph`, 'nodes');
const tokens = (input_tokens: number) => ({ input_tokens });

test.each([
  [
    'a total over two calls',
    30,
    2,
    [
      ['task', 'a', null, 30],
      ['llm', 'b', 'a', 10],
      ['llm', 'c', 'a', 20],
    ],
  ],
  [
    'the same with a silent span between',
    30,
    2,
    [
      ['task', 'a', null, 30],
      ['step', 'm', 'a'],
      ['llm', 'b', 'm', 10],
      ['llm', 'c', 'm', 20],
    ],
  ],
  [
    'one call recorded twice',
    21,
    1,
    [
      ['llm', 'a', null, 21],
      ['llm', 'b', 'a', 21],
    ],
  ],
  [
    'a call whose tool makes a call',
    1010,
    2,
    [
      ['llm', 'a', null, 1000],
      ['tool', 't', 'a'],
      ['llm', 'b', 't', 10],
    ],
  ],
  [
    'a child that reports nothing spent',
    30,
    1,
    [
      ['task', 'a', null, 30],
      ['llm', 'b', 'a', 0],
    ],
  ],
] as [string, number, number, any[][]][])(
  '%s counts %i tokens in either order',
  async (name, input_tokens, llm_calls, steps) => {
    for (const [order, list] of [steps, steps.toReversed()].entries()) {
      const session = `${name.replaceAll(' ', '-')}-${order}`;
      const events = list.map(([kind, id, parent, used]) => span(session, kind, id, parent, tokens(used)));
      expect(await oneByOne(events)).toMatchObject({ input_tokens, llm_calls, output_tokens: null, cost_usd: null });
    }
  },
);

test('an end that arrives before its start reads as in order', async () => {
  await oneByOne([
    span('late', 'tool', 't', null, { timestamp: at(2) }),
    event('late', 'tool.started', { step_id: 't', name: 'x', timestamp: at(0.5) }),
  ]);
  expect(await nodes('late')).toMatchObject([{ name: 'x', status: 'ok', duration_ms: 1500, flags: [] }]);
});

test("the session shows its root's attribute, though a child came first", async () => {
  const session = await oneByOne([
    span('attr', 'llm', 'child', 'root', { timestamp: at(1), attributes: { objective_type: 'child', colour: 'red' } }),
    span('attr', 'task', 'root', null, { timestamp: at(2), attributes: { objective_type: 'root', colour: 'blue' } }),
  ]);
  expect(session).toMatchObject({ objective_type: 'root', attributes: { colour: 'blue' } });
  expect((await server.get('/api/v1/metrics/llm_calls?objective_type=child')).data).toMatchObject([{ value: 0 }]);
});

test('a step whose parent never came hangs under a marked gap', async () => {
  await oneByOne([span('gap', 'task', 'A', null), span('gap', 'llm', 'C', 'B')]);
  expect((await server.all('/api/v1/sessions/gap/steps/C/why')).map((node) => [node.step_id, node.kind])).toEqual([
    ['B', 'missing'],
    ['C', 'llm'],
  ]);
});

test('impossible times are kept and flagged, and stay out of the quantiles', async () => {
  const times = [
    [at(5), at(4)],
    ['0001-01-01T00:00:00Z', at(4)],
    [at(3), at(4)],
  ];
  await oneByOne(
    times.map(([started_at, timestamp], index) =>
      span('clock', 'tool', `t${index}`, null, { name: 'clock', started_at, timestamp }),
    ),
  );
  expect((await nodes('clock')).map((node) => [node.duration_ms, node.flags])).toEqual([
    [null, ['bad_time']],
    [null, ['bad_time']],
    [1000, []],
  ]);
  const { data } = await server.get('/api/v1/metrics/tool_latency?tool=clock&quantile=1');
  expect(data).toMatchObject([{ count: 1, value: expect.closeTo(1000, -1.3) }]);
  expect(await server.get('/api/v1/sessions/clock')).toMatchObject({ started_at: '2026-06-01T00:00:03.000000Z' });
});

test('why and impact cross sessions', async () => {
  const from = (session_id: string, step_id: string) => ({ causes: [{ kind: 'triggered_by', session_id, step_id }] });
  await oneByOne([
    span('one', 'task', 'plan', null),
    span('one', 'tool', 'launch', 'plan'),
    span('two', 'task', 'work', null, from('one', 'launch')),
    event('three', 'session.started', from('two', 'work')),
    span('three', 'llm', 'answer', null),
  ]);
  const names = async (path: string) =>
    (await server.all(`/api/v1/sessions/${path}`)).map((node) => `${node.session_id}/${node.step_id}`);
  expect(await names('three/steps/answer/why')).toEqual(['one/plan', 'one/launch', 'two/work', 'three/answer']);
  expect(await names('one/steps/plan/impact')).toEqual(['one/launch', 'two/work', 'three/answer']);
});

test("gaps in a producer's numbering are counted and listed", async () => {
  const session = await oneByOne([1, 2, 6].map((seq) => event('gaps', 'log', { producer_id: 'p', seq })));
  expect(session.missing_events).toBe(4);
  expect(await server.all('/api/v1/sessions/gaps/gaps?limit=1')).toEqual([
    { producer_id: 'p', first_seq: 0, last_seq: 0 },
    { producer_id: 'p', first_seq: 3, last_seq: 5 },
  ]);
});

test('a chain of 25,000 steps sent in reverse has true totals, and pages without its text', async () => {
  const size = 25_000;
  const chain = Array.from({ length: size }, (_, index) =>
    span('deep', 'task', `t${index}`, index > 0 ? `t${index - 1}` : null, {
      output: 'the result',
      agent: index === 0 ? 'root' : null,
    }),
  );
  await server.send(chain.toReversed());
  await server.settled();
  expect(await server.get('/api/v1/sessions/deep')).toMatchObject({
    task_count: size,
    event_count: size,
    missing_events: null,
  });
  const why = await server.all(`/api/v1/sessions/deep/steps/t${size - 1}/why?limit=10000`);
  expect(why.map((node) => `${node.agent} ${node.step_id}`)).toEqual(chain.map((step) => `root ${step.step_id}`));
  expect(JSON.stringify(why)).not.toContain('the result');
  expect(await server.all('/api/v1/sessions/deep/graph?limit=10000', 'edges')).toHaveLength(size - 1);
  expect(await server.all('/api/v1/sessions/deep/events?step_id=t7')).toMatchObject([{ output: 'the result' }]);
});

test('a range is widened to whole minutes, and is half-open', async () => {
  await oneByOne(
    [3659.999, 3660, 3779.999, 3780].map((time) =>
      span('edges', 'tool', `t${time}`, null, { name: 'edge', timestamp: at(time) }),
    ),
  );
  expect(await server.get(`/api/v1/metrics/tool_calls?tool=edge&to=${at(3750)}&window=1m`)).toMatchObject({
    from: '2026-06-01T01:01:00.000000Z',
    to: '2026-06-01T01:03:00.000000Z',
    data: [{ value: 2 }],
  });
});

test.each([
  ['metrics/mood', 404, 'tasks_per_objective'],
  ['metrics/tokens?group_by=colour', 400, 'group_by'],
  ['metrics/tokens?bucket=90s', 400, 'whole number of minutes'],
  ['metrics/tokens?windw=1h', 400, 'windw'],
  ['sessions?cursor=nonsense', 400, 'cursor'],
  ['sessions?limit=0', 400, 'limit'],
  ['sessions/absent/graph', 404, 'no such session'],
  ['sessions/gap/steps/absent/why', 404, 'no such step'],
  ['sessions/%ff', 400, 'url'],
])('%s is refused with its cause', async (path, status, cause) => {
  expect(await (await server.request(`/api/v1/${path}`)).json()).toMatchObject({
    status,
    detail: expect.stringContaining(cause),
  });
});
