import { FoldedSession, NO_SUMMARY, tell } from '#lib/graph';
import type { Step } from '#lib/graph';
import type { Rollups } from '#lib/metrics';
import { streamEvents } from '#lib/store';
import type { EdgeRow, SessionRow, Sql } from '#lib/store';
import { edgesOf } from './derive.js';

/** What a session's stored events fold to. */
export interface Refolded {
  stored: SessionRow;
  session: SessionRow;
  steps: Map<string, Step>;
  edges: EdgeRow[];
}

/** A project's sessions, a few at a time. */
export function sessionPages(sql: Sql, projectId: number): AsyncGenerator<SessionRow[]> {
  return sql.stream<SessionRow>('SELECT * FROM sessions WHERE project_id = $1', [projectId], 200);
}

/** Folds sessions afresh from their events, one after another. */
export async function* refold(sql: Sql, sessions: SessionRow[]): AsyncGenerator<Refolded> {
  const selection = `SELECT e.* FROM unnest($1::bigint[]) AS k (key), LATERAL (SELECT * FROM events WHERE session_key = k.key OFFSET 0) e`;
  const pages = streamEvents(sql, selection, [sessions.map((session) => session.key)], 'labels');
  let page = await pages.next();
  for (const stored of sessions) {
    const folded = new FoldedSession({ ...stored, ...NO_SUMMARY });
    const edges: EdgeRow[] = [];
    while (!page.done) {
      const others = page.value.findIndex((event) => event.session_key !== stored.key);
      const own = page.value.splice(0, others < 0 ? Infinity : others);
      if (own.length > 0) folded.add(own.map((event) => tell(event, stored.salt === null)));
      for (const edge of edgesOf(stored, own)) edges.push(edge);
      if (others >= 0) break;
      page = await pages.next();
    }
    yield { stored, session: folded.session, steps: folded.steps, edges };
  }
}

/** Adds all that a session contributes to the metrics. */
export function addShare(rollups: Rollups, { session, steps }: Refolded): void {
  for (const step of steps.values()) rollups.addStep(step, session, 1);
  rollups.addSession(session, 1);
}
