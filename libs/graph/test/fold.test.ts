import { describe, expect, test } from 'vitest';
import { readEvent } from '#lib/events';
import type { AuditEvent } from '#lib/events';
import { foldSession, foldSteps, NO_SUMMARY, tell } from '#lib/graph';
import type { Need, Step } from '#lib/graph';
import { Random } from '../../../bench/random.js';
import { BASE_TIME, messySession } from '../../../test/support/messy-sessions.js';
import { comparable, twinSession, twinSteps } from '../../../test/support/twin.js';

const RECEIVED = BASE_TIME + 10n ** 9n;

/** Stands where the database would, and counts what the fold asks of it. */
class Folded {
  steps = new Map<string, Step>();
  children = new Map<string | null, Set<string>>();
  session = NO_SUMMARY;
  rowsTouched = 0;

  add(events: AuditEvent[]) {
    const told = events.map((event) =>
      tell(
        {
          event,
          number: 0,
          received_at: RECEIVED,
          via: 'http',
          cache_hit: event.attributes.cache_hit === 'true',
          commitment: null,
        },
        false,
      ),
    );
    const fold = foldSteps(told, this.steps.size > 0);
    let turn = fold.next([]);
    while (!turn.done) turn = fold.next(turn.value.flatMap((need) => this.answer(need)));
    for (const { before, after } of turn.value) {
      this.rowsTouched++;
      if (before) this.steps.delete(before.step_id);
      if (before) this.children.get(before.parent_step_id)!.delete(before.step_id);
      if (!after) continue;
      this.steps.set(after.step_id, Object.freeze(after));
      this.children.set(
        after.parent_step_id,
        (this.children.get(after.parent_step_id) ?? new Set<string>()).add(after.step_id),
      );
    }
    this.session = foldSession(this.session, told, turn.value);
    return this;
  }

  answer({ direction, step_id, limit }: Need): Step[] {
    const next = (id: string) =>
      direction === 'up' ? [this.steps.get(id)!.parent_step_id] : [...(this.children.get(id) ?? [])];
    const ids = (direction === 'up' ? [step_id] : next(step_id)).filter((id) => this.steps.has(id!));
    for (let at = 0; at < ids.length && ids.length < limit; at++)
      ids.push(...next(ids[at]!).filter((id) => id !== null));
    this.rowsTouched += Math.min(ids.length, limit);
    return ids.slice(0, limit).map((id) => this.steps.get(id!)!);
  }
}

test.each([
  ['small', 1500, 8],
  ['larger', 120, 70],
])('any order and batching of %s sessions folds to what the twin computes', (_name, rounds, size) => {
  for (let seed = 0; seed < rounds; seed++) {
    const random = new Random(seed);
    const events = messySession(random, 's', { size });
    const folded = new Folded();
    for (const batch of random.cut(random.shuffled(events), random.pick([1, 3, 20]))) folded.add(batch);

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
    const folded = new Folded();
    for (const batch of batches) folded.add(batch);
    expect(folded.steps.get(`t${DEPTH - 1}`)!.agent).toBe('root');
    expect(folded.session.task_count).toBe(DEPTH);
    expect(folded.rowsTouched / DEPTH).toBeLessThan(60);
  });

  test('a ring is cut at its smallest id', () => {
    const folded = new Folded().add(chain.slice(1)).add([link(0, { parent_step_id: `t${DEPTH - 1}` })]);
    expect([...folded.steps.values()].filter((step) => step.parent_step_id === null)).toMatchObject([
      { step_id: 't0' },
    ]);
  });
});
