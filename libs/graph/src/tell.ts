import { storyKey, withoutText } from '#lib/events';
import type { Recorded } from '#lib/events';
import { stepIdOf } from './step.js';
import type { Told } from './step.js';

export const ERASED = '(erased)';

/** Readies an event for the folds. What an erased session contributes is labelled as erased. */
export function tell({ event, number, received_at, via, cache_hit, commitment }: Recorded, erased: boolean): Told {
  if (erased) {
    event = { ...withoutText(event), agent: ERASED, name: ERASED };
    event.attributes.objective_type = ERASED;
  }
  return { event, number, received_at, via, cache_hit, commitment, key: storyKey(event) };
}

/** The step that an event's `causes` lead to. Empty for the session as a whole, and null if there is none. */
export function effectOf({ event }: Recorded): string | null {
  return stepIdOf(event) ?? event.step_id ?? (event.event_type === 'session.started' ? '' : null);
}
