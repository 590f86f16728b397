import { isDeepStrictEqual } from 'node:util';
import { TEXT_FIELDS } from '#lib/events';
import type { AuditEvent, Micros, Recorded } from '#lib/events';
import { commitmentOf, hashEvent } from '#lib/ledger';
import { binaryArray, readEvents } from '#lib/store';
import type { ConflictRow, SessionRow, Sql } from '#lib/store';
import { hasEvents } from './sessions.js';

/**
 * By session key and event id, the stored events that have these ids. The sessions' locks make this check enough, so
 * no unique index is needed, which a hypertable could not give.
 */
export async function findStored(
  sql: Sql,
  batch: Map<SessionRow, { event: AuditEvent }[]>,
): Promise<Map<number, Map<string, Recorded>>> {
  const keys: number[] = [];
  const ids: string[] = [];
  let since: Micros | undefined;
  for (const [session, arrivals] of batch) {
    if (!hasEvents(session)) continue;
    if (since === undefined || session.first_received_at < since) since = session.first_received_at;
    for (const { event } of arrivals) {
      keys.push(session.key);
      ids.push(event.event_id);
    }
  }
  const found = new Map<number, Map<string, Recorded>>();
  if (keys.length === 0) return found;
  const selection = `SELECT e.* FROM unnest($1::bigint[], $2::text[]) AS k (key, id),
    LATERAL (SELECT * FROM events WHERE session_key = k.key AND event_id = k.id AND received_at >= $3 LIMIT 1) e`;
  for (const stored of await readEvents(
    sql,
    selection,
    [binaryArray('bigint', keys), binaryArray('text', ids), since],
    'none',
  )) {
    if (!found.has(stored.session_key)) found.set(stored.session_key, new Map());
    found.get(stored.session_key)!.set(stored.event.event_id, stored);
  }
  return found;
}

/** How a repeat differs from the event that was kept; null if it does not. A conflict holds no text. */
export function conflictWith(
  kept: Recorded,
  event: AuditEvent,
  session: SessionRow,
  received_at: Micros,
): ConflictRow | null {
  const commitment = session.salt === null ? kept.commitment : commitmentOf(session.salt, event);
  const fingerprint = hashEvent('', { ...kept, event, commitment });
  if (fingerprint.equals(hashEvent('', kept))) return null;
  const fields: string[] = (Object.keys(event) as (keyof AuditEvent)[]).filter(
    (field) =>
      !(TEXT_FIELDS as readonly string[]).includes(field) && !isDeepStrictEqual(event[field], kept.event[field]),
  );
  if (!isDeepStrictEqual(commitment, kept.commitment)) fields.push('text');
  const { project_id, key: session_key } = session;
  return { project_id, session_key, event_id: event.event_id, fingerprint, fields, received_at };
}
