import { readEvent } from '#lib/events';
import type { AuditEvent } from '#lib/events';
import type { Random } from '../../bench/random.js';

export const BASE_TIME = 1_790_000_000_000_000n;

/**
 * A session in which all that can be odd is, now and then: parents that never come, cycles, events that disagree about
 * a step, ends before starts, totals over calls, equal and absent times.
 */
export function messySession(random: Random, session_id: string, { untimed = 0.1, size = 14 } = {}): AuditEvent[] {
  const ids = Array.from(
    { length: 1 + random.below(size) },
    (_, at) => `${random.pick(['s', 'S', 's ', '😀', '\uffee', '\0'])}${at}`,
  );
  const maybe = <T>(share: number, value: T) => (random.chance(share) ? value : null);
  const time = () =>
    random.chance(0.03)
      ? -5n
      : BASE_TIME + BigInt(random.pick([0, 7, 3600, 90_000]) * 1e6 + random.below(40) * 2_500_000);
  const events: AuditEvent[] = [];
  const add = (event_type: string, fields: object) =>
    events.push(
      readEvent({
        event_id: `${random.pick(['e', '😀', '\uffee'])}${events.length}`,
        session_id,
        event_type,
        timestamp: random.chance(untimed)
          ? null
          : untimed === 0
            ? BASE_TIME + BigInt(random.below(90_000) * 1e6)
            : time(),
        producer_id: random.pick(['p', 'p', 'p q', '', null]),
        seq: maybe(0.7, random.below(40)),
        monotonic_ns: maybe(0.4, 2n ** 60n + BigInt(random.below(1e10))),
        agent: maybe(0.2, random.pick(['ann', 'bob', 'c\0y'])),
        attributes: { objective_type: maybe(0.1, random.pick(['plan', 'code'])), cache_hit: maybe(0.02, 'true') },
        ...fields,
      }),
    );

  if (random.chance(0.7)) add('session.started', { name: maybe(0.9, `objective ${random.below(9)}`) });
  for (let ends = random.pick([0, 1, 1, 2]); ends > 0; ends--)
    add('session.ended', { status: random.pick([null, 'error']) });
  add('thought', { parent_step_id: 'nowhere', output: 'hm' });
  ids.forEach((step_id, at) => {
    const kind = random.pick(['task', 'llm', 'llm', 'tool', 'step']);
    const anyParent = () => random.pick([...ids, 'lost', 'gone']);
    const parent = random.chance(0.25) ? anyParent() : (ids[at - 1 - random.below(2)] ?? null);
    const phases = ['started', 'ended', 'ended', ...(kind === 'task' ? ['created', 'selected'] : [])];
    for (const phase of phases.filter(() => random.chance(0.55))) {
      const isEnd = phase === 'ended';
      add(`${isEnd && random.chance(0.05) ? 'tool' : kind}.${phase}`, {
        step_id: maybe(0.97, step_id),
        parent_step_id: random.chance(0.15) ? anyParent() : maybe(0.8, parent),
        name: maybe(0.6, random.pick(['search', 'write'])),
        causes: random.chance(0.15)
          ? [{ kind: random.pick(['depends_on', 'retry_of']), step_id: random.pick(ids) }]
          : [],
        started_at: maybe(0.2, time()),
        status: isEnd ? random.pick([null, 'ok', 'error', 'cancelled']) : null,
        model_requested: maybe(0.3, 'big'),
        model_served: maybe(0.3, random.pick(['big-1', 'small'])),
        input_tokens: maybe(0.35, random.pick([0, 10, 300])),
        output_tokens: maybe(0.25, random.pick([0, 7])),
        cost_usd: maybe(0.3, random.pick([0, 0.1, 0.0007])),
      });
    }
  });
  return events;
}
