import { isDeepStrictEqual } from 'node:util';
import { formatTime } from '#lib/events';
import { NO_SUMMARY } from '#lib/graph';
import type { SessionSummary, Step } from '#lib/graph';
import { GRAINS, Rollups } from '#lib/metrics';
import { addShare, refold, sessionPages, storedSteps } from '#lib/recorder';
import type { Refolded } from '#lib/recorder';
import { tables } from '#lib/store';
import type { EdgeRow, Project, RollupRow, Sql } from '#lib/store';
import type { Report } from './faults.js';

/** The fold lists producers in the order of their arrival, which is no part of the result. */
function comparable({ fold, ...rest }: SessionSummary): object {
  return {
    ...rest,
    fold: fold && {
      ...fold,
      producers: Array.isArray(fold.producers) && new Set(fold.producers.map((seen) => JSON.stringify(seen))),
    },
  };
}

/** A bigint column comes back as a number where that is exact. */
function differing<T extends object>(expected: T, stored: T, fields = Object.keys(expected)): string {
  const isSame = (a: unknown, b: unknown): boolean =>
    isDeepStrictEqual(a, b) || (typeof a === 'bigint' && String(a) === String(b)) || a === b;
  return fields.filter((field) => !isSame(expected[field as keyof T], stored[field as keyof T])).join(', ');
}

async function checkSession(sql: Sql, { stored, session, steps, edges }: Refolded, report: Report): Promise<void> {
  const fault = (message: string, step_id?: string): void =>
    report({ kind: 'derived', message, session_id: stored.session_id, step_id });
  const totals = differing(comparable(session), comparable(stored), Object.keys(NO_SUMMARY));
  if (totals) fault(`The session's ${totals} do not follow from its events`);

  const unseen = new Set(steps.keys());
  for await (const page of storedSteps(sql, [stored.key])) {
    for (const row of page) {
      const fields = unseen.delete(row.step_id) ? differing<Step>(steps.get(row.step_id)!, row) : null;
      if (fields !== '')
        fault(
          fields ? `The step's ${fields} do not follow from its events` : 'No event tells of this step',
          row.step_id,
        );
    }
  }
  for (const id of unseen) fault('The step is missing from the graph', id);

  const names = (list: EdgeRow[]): Set<string> =>
    new Set(
      list.map((edge) =>
        JSON.stringify([edge.project_id, edge.step_id, edge.kind, edge.from_session_id, edge.from_step_id]),
      ),
    );
  const storedEdges = await sql.query<EdgeRow>('SELECT * FROM edges WHERE session_key = $1', [stored.key]);
  if (!isDeepStrictEqual(names(edges), names(storedEdges))) fault("The session's edges do not follow from its events");
}

async function checkRollups(sql: Sql, project: Project, expected: Rollups, report: Report): Promise<void> {
  const rows = expected.rows();
  for (const width of GRAINS) {
    const difference = new Rollups(width);
    for (const row of rows) difference.addRollup(row, -1);
    const grains = [Number(width / 1_000_000n), tables.PENDING, tables.FROZEN];
    for await (const page of sql.stream<RollupRow>('SELECT * FROM rollups WHERE project_id = $1 AND grain = ANY($2)', [
      project.id,
      grains,
    ])) {
      for (const row of page) difference.addRollup(row, row.grain === tables.FROZEN ? -1 : 1);
    }
    for (const { kind, time } of difference.rows()) {
      report({
        kind: 'derived',
        message: `The ${kind} metrics of the ${grains[0]} seconds from ${formatTime(time)} do not follow from the events`,
      });
    }
  }
}

/** Folds every session again, and compares the stored totals, graphs and metrics. It needs one snapshot throughout. */
export async function checkDerived(
  sql: Sql,
  project: Project,
  report: Report,
  progress: (events: number) => void,
): Promise<void> {
  const expected = new Rollups();
  for await (const sessions of sessionPages(sql, project.id)) {
    for await (const folded of refold(sql, sessions)) {
      await checkSession(sql, folded, report);
      addShare(expected, folded);
    }
    progress(sessions.reduce((sum, session) => sum + session.next_number, 0));
  }
  await checkRollups(sql, project, expected, report);
}
