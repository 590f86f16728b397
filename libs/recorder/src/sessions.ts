import { randomBytes } from 'node:crypto';
import { splitHashes } from '#lib/ledger';
import type { SessionRow, Sql } from '#lib/store';

const LOCK = `SELECT * FROM sessions WHERE project_id = $1 AND session_id = ANY($2) ORDER BY session_id FOR UPDATE`;

/** Locks those of these sessions that exist, in an order that every process shares. */
export function lockExisting(sql: Sql, projectId: number, ids: string[]): Promise<SessionRow[]> {
  return sql.query<SessionRow>(LOCK, [projectId, ids]);
}

/** Creates what is new, then locks all. No lock is held while creating, so two batches cannot deadlock. */
export async function lockSessions(sql: Sql, projectId: number, ids: string[]): Promise<SessionRow[]> {
  await sql.query(
    `INSERT INTO sessions (project_id, session_id, salt, first_received_at, last_received_at)
     SELECT $1, id, salt, 'epoch', 'epoch' FROM unnest($2::text[], $3::bytea[]) AS given (id, salt)
     WHERE NOT EXISTS (SELECT FROM sessions WHERE project_id = $1 AND session_id = id OFFSET 0)
     ORDER BY id COLLATE "C" ON CONFLICT DO NOTHING`,
    [projectId, ids, splitHashes(randomBytes(32 * ids.length))],
  );
  return lockExisting(sql, projectId, ids);
}

export function hasEvents(session: SessionRow): boolean {
  return session.next_number > session.expired_before;
}

/** Batches share this lock, and a rebuild takes it alone. */
export function lockDerived(sql: Sql, projectId: number, mode: 'shared' | 'exclusive'): Promise<void> {
  return sql.lock(`derived ${projectId}`, mode);
}
