import { z } from 'zod';
import { emptyMap, formatTime, SERVICE_SESSION } from '#lib/events';
import type { Micros } from '#lib/events';
import { gapsIn } from '#lib/graph';
import type { ConflictRow, Project, SessionRow, Sql } from '#lib/store';
import { findEvent } from './events.js';
import { NotFound, pageOf, readCursor } from './paging.js';
import type { Page, Paging } from './paging.js';
import { showTime, timeInput } from './shapes.js';
import type { conflictShape, gapShape, sessionDetailShape, sessionShape } from './shapes.js';

export async function findSession(sql: Sql, project: Project, id: string): Promise<SessionRow> {
  const [session] = await sql.query<SessionRow>(
    'SELECT * FROM sessions WHERE project_id = $1 AND session_id = $2 AND next_number > expired_before',
    [project.id, id],
  );
  if (!session) throw new NotFound('This project has no such session');
  return session;
}

function showSession(row: SessionRow): z.infer<typeof sessionShape> {
  const { session_id, objective, status, started_at, ended_at, last_received_at, ...rest } = row;
  const {
    key: _key,
    project_id: _project,
    first_received_at: _first,
    fold: _fold,
    salt,
    next_number,
    expired_before,
    ...figures
  } = rest;
  return {
    session_id,
    objective,
    status,
    started_at: showTime(started_at),
    ended_at: showTime(ended_at),
    last_received_at: formatTime(last_received_at),
    event_count: next_number - expired_before,
    ...figures,
    erased: salt === null,
  } as z.infer<typeof sessionShape>;
}

export interface SessionFilter extends Paging {
  from?: Micros | undefined;
  to?: Micros | undefined;
  status?: string | undefined;
  objective_type?: string | undefined;
  context_trace_id?: string | undefined;
}

/** Latest start first. */
export async function listSessions(
  sql: Sql,
  project: Project,
  filter: SessionFilter,
): Promise<Page<z.infer<typeof sessionShape>>> {
  const [time, key] = readCursor(filter.cursor, z.tuple([timeInput, z.int()])) ?? ['infinity', 0];
  const rows = await sql.query<SessionRow>(
    `SELECT * FROM sessions
     WHERE project_id = $1 AND (started_at, key) < ($2, $3) AND started_at >= $4 AND started_at < $5 AND session_id <> $6
       AND ($7::text IS NULL OR status = $7) AND ($8::text IS NULL OR objective_type = $8)
       AND ($9::text IS NULL OR context_trace_id = $9)
     ORDER BY started_at DESC, key DESC LIMIT $10`,
    [
      project.id,
      time,
      key,
      filter.from ?? '-infinity',
      filter.to ?? 'infinity',
      SERVICE_SESSION,
      filter.status,
      filter.objective_type,
      filter.context_trace_id,
      filter.limit + 1,
    ],
  );
  return pageOf(rows, filter.limit, (row) => [showTime(row.started_at), row.key], showSession);
}

export async function describeSession(sql: Sql, session: SessionRow): Promise<z.infer<typeof sessionDetailShape>> {
  const attributes = emptyMap();
  for (const id of [session.fold!.end_event, session.fold!.start_event]) {
    if (id !== null) Object.assign(attributes, (await findEvent(sql, session, id, 'labels'))?.event.attributes);
  }
  const [counted] = await sql.query<{ count: number }>('SELECT count(*) FROM conflicts WHERE session_key = $1', [
    session.key,
  ]);
  return { ...showSession(session), attributes, conflicts: counted!.count };
}

export async function listConflicts(
  sql: Sql,
  session: SessionRow,
  { limit, cursor }: Paging,
): Promise<Page<z.infer<typeof conflictShape>>> {
  const rows = await sql.query<ConflictRow>(
    'SELECT * FROM conflicts WHERE session_key = $1 AND fingerprint > $2 ORDER BY fingerprint LIMIT $3',
    [session.key, Buffer.from(readCursor(cursor, z.hex()) ?? '', 'hex'), limit + 1],
  );
  return pageOf(
    rows,
    limit,
    (row) => row.fingerprint.toString('hex'),
    ({ event_id, fields, received_at }) => ({ event_id, fields, received_at: formatTime(received_at) }),
  );
}

/** What a hash cannot show: the events that producers numbered and that never arrived. */
export function listGaps(session: SessionRow, { limit, cursor }: Paging): Page<z.infer<typeof gapShape>> {
  const skip = readCursor(cursor, z.int().min(0)) ?? 0;
  const gaps = session.fold!.producers.flatMap(([producer_id, runs]) =>
    gapsIn(runs).map(([first_seq, last_seq]) => ({ producer_id, first_seq, last_seq })),
  );
  return pageOf(
    gaps.slice(skip),
    limit,
    () => skip + limit,
    (gap) => gap,
  );
}
