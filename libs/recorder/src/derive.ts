import type { Recorded } from '#lib/events';
import { effectOf, foldSession, foldSteps, tell } from '#lib/graph';
import type { StepChange } from '#lib/graph';
import { Rollups, SESSION_DIMENSIONS } from '#lib/metrics';
import { binaryArray, CopyRows, tables } from '#lib/store';
import type { EdgeRow, SessionRow, Sql } from '#lib/store';
import { runFolds, storedSteps } from './step-loader.js';

const SESSION_IDENTITY = ['key', 'project_id', 'session_id', 'salt'];
const SESSION_CHANGES = tables.sessions.columns.filter((column) => !SESSION_IDENTITY.includes(column.name));

export function saveSessions(sql: Sql, sessions: SessionRow[]): Promise<void> {
  return sql.update(tables.sessions, 'key', SESSION_CHANGES, sessions);
}

/** Rollups are only ever appended here, so consumers never wait for each other's rows. Compaction merges them later. */
export function appendRollups(
  sql: Sql,
  project_id: number,
  rollups: Rollups,
  grain: number = tables.PENDING,
): Promise<void> {
  const rows = new CopyRows(tables.rollups);
  for (const row of rollups.rows()) rows.add({ project_id, grain, series: Buffer.alloc(0) }, row);
  return sql.copy(rows);
}

async function saveSteps(sql: Sql, project_id: number, changes: Map<number, StepChange[]>): Promise<void> {
  const keys: number[] = [];
  const ids: string[] = [];
  const rows = new CopyRows(tables.steps);
  for (const [session_key, list] of changes) {
    const owner = { project_id, session_key };
    for (const { before, after } of list) {
      if (after) rows.add(owner, after);
      if (!before) continue;
      keys.push(session_key);
      ids.push(before.step_id);
    }
  }
  // Replacing a row costs PostgreSQL what updating it would, and lets every step take the bulk path.
  if (keys.length > 0) {
    await sql.query(
      `DELETE FROM steps WHERE ctid = ANY(ARRAY(
         SELECT (SELECT ctid FROM steps WHERE session_key = k.key AND step_id = k.id)
         FROM unnest($1::bigint[], $2::text[]) AS k (key, id)))`,
      [binaryArray('bigint', keys), binaryArray('text', ids)],
    );
  }
  await sql.copy(rows);
}

export function edgesOf({ project_id, key: session_key, session_id }: SessionRow, events: Recorded[]): EdgeRow[] {
  const edges: EdgeRow[] = [];
  for (const recorded of events) {
    for (const { kind, ...from } of recorded.event.causes) {
      const step_id = effectOf(recorded);
      if (step_id === null) break;
      edges.push({
        project_id,
        session_key,
        step_id,
        kind,
        from_session_id: from.session_id ?? session_id,
        from_step_id: from.step_id,
      });
    }
  }
  return edges;
}

/** Brings locked sessions, their graphs and the metrics up to date with new events. */
export async function derive(sql: Sql, projectId: number, fresh: Map<SessionRow, Recorded[]>): Promise<void> {
  const work = [...fresh].map(([before, events]) => ({
    before,
    told: events.map((one) => tell(one, before.salt === null)),
    edges: edgesOf(before, events),
  }));
  const folds = new Map(work.map(({ before, told }) => [before.key, foldSteps(told, before.step_count! > 0)]));
  const changes = await runFolds(sql, folds);

  const rollups = new Rollups();
  const sessions: SessionRow[] = [];
  for (const { before, told } of work) {
    const after = foldSession(before, told, changes.get(before.key)!);
    if (before.step_count! > 0 && SESSION_DIMENSIONS.some((label) => before[label] !== after[label])) {
      for await (const page of storedSteps(sql, [before.key])) {
        for (const step of page) {
          rollups.addStep(step, before, -1);
          rollups.addStep(step, after, 1);
        }
      }
    }
    for (const change of changes.get(before.key)!) {
      rollups.addStep(change.before, after, -1);
      rollups.addStep(change.after, after, 1);
    }
    rollups.addSession(before, -1);
    rollups.addSession(after, 1);
    sessions.push(after);
  }

  await saveSteps(sql, projectId, changes);
  await sql.insertNew(
    tables.edges,
    work.flatMap(({ edges }) => edges),
  );
  await saveSessions(sql, sessions);
  await appendRollups(sql, projectId, rollups);
}
