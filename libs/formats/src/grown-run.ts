import type { Placed } from './output.js';
import { END_OF_LOG } from './run.js';

/** The ids that a run's session would have had if its log had been imported when shorter, longest first. */
export function earlierSessionIds(run: Placed[]): string[] {
  const own = run.filter(({ event }) => !event.event_id.startsWith(END_OF_LOG));
  const last = own.at(-1)!.event;
  const cuts = own.filter(({ line }, index) => index < own.length - 1 && line !== own[index + 1]!.line);
  return cuts.map(({ event }) => last.session_id.replace(last.event_id, event.event_id)).reverse();
}

/**
 * What a stored session lacks of a run, numbered to follow on. Null if the session holds anything that the run does
 * not: then it is another run that began alike.
 */
export function continuation(run: Placed[], sessionId: string, storedEventIds: string[]): Placed[] | null {
  const ids = new Set(run.map(({ event }) => event.event_id));
  const belongs = (id: string): boolean => ids.has(id.startsWith(END_OF_LOG) ? id.slice(id.lastIndexOf('-') + 1) : id);
  if (!storedEventIds.every(belongs)) return null;
  const stored = new Set(storedEventIds);
  return run
    .filter(({ event }) => !stored.has(event.event_id))
    .map(({ line, event }, index) => ({ line, event: { ...event, session_id: sessionId, seq: stored.size + index } }));
}
