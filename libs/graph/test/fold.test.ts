import { describe, expect, test } from 'vitest';
import { readEvent } from '#lib/events';
import type { AuditEvent } from '#lib/events';
import { FoldedSession, NO_SUMMARY, tell } from '#lib/graph';
import { Random } from '../../../bench/random.js';
import { BASE_TIME, messySession } from '../../../test/support/messy-sessions.js';
import { comparable, twinSession, twinSteps } from '../../../test/support/twin.js';

const RECEIVED = BASE_TIME + 10n ** 9n;

function fold(batches: AuditEvent[][]) {
  const folded = new FoldedSession(NO_SUMMARY);
  const facts = { number: 0, received_at: RECEIVED, via: 'http', commitment: null } as const;
  for (const batch of batches) {
    folded.add(
      batch.map((event) => tell({ ...facts, event, cache_hit: event.attributes.cache_hit === 'true' }, false)),
    );
  }
  return folded;
}

test.each([
  ['small', 1500, 8],
  ['larger', 120, 70],
])('any order and batching of %s sessions folds to what the twin computes', (_name, rounds, size) => {
  for (let seed = 0; seed < rounds; seed++) {
    const random = new Random(seed);
    const events = messySession(random, 's', { size });
    const folded = fold(random.cut(random.shuffled(events), random.pick([1, 3, 20])));

    const twin = twinSteps(events);
    const steps = [...folded.steps.values()];
    expect(comparable(steps), `seed ${seed}`).toEqual(comparable(twin));
    const cut = twin.filter((step) => step.cut).map((step) => step.step_id);
    expect(new Set(steps.filter((step) => step.cut_parent_id !== null).map((step) => step.step_id))).toEqual(
      new Set(cut),
    );
    expect(folded.session, `seed ${seed}`).toMatchObject(twinSession(events, RECEIVED));
  }
});

describe('a long chain costs a bounded number of rows a step', () => {
  const DEPTH = 20_000;
  const link = (at: number, fields = {}) =>
    readEvent({
      event_id: `t${at}`,
      session_id: 's',
      event_type: 'task.ended',
      step_id: `t${at}`,
      parent_step_id: at > 0 ? `t${at - 1}` : null,
      ...fields,
    });
  const call = (at: number) =>
    link(at, {
      event_id: `c${at}`,
      event_type: 'llm.ended',
      step_id: `c${at}`,
      parent_step_id: `t${at}`,
      input_tokens: 1,
    });
  const chain = Array.from({ length: DEPTH }, (_, at) => link(at, { agent: at === 0 ? 'root' : null }));
  const random = new Random(1);

  test.each([
    ['in order', random.cut(chain, 100)],
    ['in reverse', random.cut(chain.toReversed(), 100)],
    ['in reversed batches', random.cut(chain, 100).toReversed()],
    [
      'with each call before its task',
      random.cut(
        chain.flatMap((task, at) => [call(at), task]),
        3,
      ),
    ],
    ['shuffled', random.cut(random.shuffled(chain), 100)],
  ])('%s', (_name, batches) => {
    const folded = fold(batches);
    expect(folded.steps.get(`t${DEPTH - 1}`)!.agent).toBe('root');
    expect(folded.session.task_count).toBe(DEPTH);
    expect(folded.work / DEPTH).toBeLessThan(60);
  });

  test('a ring is cut at its smallest id', () => {
    const folded = fold([chain.slice(1), [link(0, { parent_step_id: `t${DEPTH - 1}` })]]);
    expect([...folded.steps.values()].filter((step) => step.parent_step_id === null)).toMatchObject([
      { step_id: 't0' },
    ]);
  });
});
