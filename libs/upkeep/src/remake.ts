import { Rollups } from '#lib/metrics';
import { addShare, appendRollups, refold, saveSessions, storedSteps } from '#lib/recorder';
import { CopyRows, tables } from '#lib/store';
import type { SessionRow, Sql } from '#lib/store';

export const keysOf = (sessions: SessionRow[]): number[] => sessions.map((session) => session.key);

export async function deleteRows(sql: Sql, names: string[], sessions: SessionRow[]): Promise<void> {
  for (const name of names) await sql.query(`DELETE FROM ${name} WHERE session_key = ANY($1)`, [keysOf(sessions)]);
}

/** What these sessions contribute to the metrics as they are stored, or with -1 its opposite. */
export async function storedShare(sql: Sql, sessions: SessionRow[], sign: 1 | -1): Promise<Rollups> {
  const byKey = new Map(sessions.map((session) => [session.key, session]));
  const rollups = new Rollups();
  for (const session of sessions) rollups.addSession(session, sign);
  for await (const page of storedSteps(sql, keysOf(sessions))) {
    for (const step of page) rollups.addStep(step, byKey.get(step.session_key)!, sign);
  }
  return rollups;
}

/** Makes the sessions' totals and graphs anew from their events, and adds their share to the metrics. */
export async function remake(sql: Sql, project_id: number, sessions: SessionRow[]): Promise<void> {
  await deleteRows(sql, ['steps', 'edges'], sessions);
  const rollups = new Rollups();
  const remade: SessionRow[] = [];
  let steps = new CopyRows(tables.steps);
  for await (const folded of refold(sql, sessions)) {
    for (const step of folded.steps.values()) {
      steps.add({ project_id, session_key: folded.session.key }, step);
      if (steps.count < 10_000) continue;
      await sql.copy(steps);
      steps = new CopyRows(tables.steps);
    }
    await sql.insertNew(tables.edges, folded.edges);
    addShare(rollups, folded);
    remade.push(folded.session);
  }
  await sql.copy(steps);
  await saveSessions(sql, remade);
  await appendRollups(sql, project_id, rollups);
}
