import { isInRange } from '#lib/events';
import { commitmentOf, splitHashes } from '#lib/ledger';
import { streamEvents } from '#lib/store';
import type { Project, SegmentRow, SessionRow, Sql, StoredEvent } from '#lib/store';
import type { Fault, Report } from './faults.js';
import { leafOf, leavesFit } from './forgotten.js';
import type { Forgotten } from './forgotten.js';

type Bounds = Pick<
  SessionRow,
  'key' | 'session_id' | 'started_at' | 'next_number' | 'expired_before' | 'first_received_at' | 'last_received_at'
>;
type Verdict = Pick<Fault, 'kind' | 'message'> | null;

function matchesCommitment({ salt, event, commitment }: StoredEvent): boolean {
  try {
    return commitment !== null && commitmentOf(salt!, event).equals(commitment);
  } catch {
    return false;
  }
}

function judgeText(stored: StoredEvent, isErased: boolean): Verdict {
  if (isErased)
    return stored.has_content || stored.salt
      ? { kind: 'text', message: 'Its session was erased, but text is back' }
      : null;
  if (!stored.has_content || !stored.salt)
    return { kind: 'text', message: 'Its text is gone, and the ledger records no erasure' };
  return matchesCommitment(stored) ? null : { kind: 'text', message: 'Its text has been changed' };
}

/** Queries find events by way of their session's row, so a changed row could hide them. */
function isServed({ session_key, number, received_at }: StoredEvent, rows: Bounds[] = []): boolean {
  const [row] = rows;
  if (rows.length !== 1 || row!.key !== session_key) return false;
  if (![row!.started_at, row!.first_received_at, row!.last_received_at].every(isInRange)) return false;
  return (
    number >= row!.expired_before &&
    number < row!.next_number &&
    received_at >= row!.first_received_at &&
    received_at <= row!.last_received_at
  );
}

function reportAbsent(segment: SegmentRow, seen: Set<number>, forgotten: Forgotten, report: Report): void {
  let index = 0;
  for (const [session_id, first, count] of segment.spans) {
    for (let number = first; number < first + count; number++) {
      if (seen.has(index++) || number < forgotten.expiredBefore(session_id)) continue;
      report({
        kind: 'deleted',
        message: 'The event is gone, and the ledger records no expiry',
        session_id,
        number,
        segment_id: segment.id,
      });
    }
  }
}

/** Holds the rows that queries serve to the leaves of segments that are known to be ours. Returns how many it read. */
export async function checkEvents(
  sql: Sql,
  project: Project,
  segments: SegmentRow[],
  forgotten: Forgotten,
  report: Report,
): Promise<number> {
  const sound = new Map<string, { segment: SegmentRow; leaves: Buffer[]; seen: Set<number> }>();
  for (const segment of segments) {
    if (leavesFit(segment)) sound.set(segment.id, { segment, leaves: splitHashes(segment.leaves), seen: new Set() });
    else report({ kind: 'segment', message: "The segment's leaf hashes have been rewritten", segment_id: segment.id });
  }
  const held = [...sound.values()].map(({ segment }) => segment);
  const sessions = new Map<string, Bounds[]>();
  const rows = await sql.query<Bounds>(
    `SELECT key, session_id, started_at, next_number, expired_before, first_received_at, last_received_at FROM sessions
     WHERE project_id = $1 AND session_id = ANY($2)`,
    [project.id, [...new Set(held.flatMap((segment) => segment.spans.map(([id]) => id)))]],
  );
  for (const row of rows) sessions.set(row.session_id, [...(sessions.get(row.session_id) ?? []), row]);

  const judge = (stored: StoredEvent): Verdict => {
    const { leaves, seen } = sound.get(stored.segment_id)!;
    const { leaf_index, event } = stored;
    const leaf = leaves[leaf_index];
    const isTrue = leaf !== undefined && leafOf(project, stored)?.equals(leaf);
    if (!leaf || (isTrue && seen.has(leaf_index)))
      return { kind: 'inserted', message: 'The event is not in the ledger, or is there only once' };
    seen.add(leaf_index);
    if (!isTrue) return { kind: 'changed', message: 'The event is not the one that the ledger has in this place' };
    const isHidden = !isServed(stored, sessions.get(event.session_id));
    return (
      judgeText(stored, forgotten.erased.has(event.session_id)) ??
      (isHidden ? { kind: 'hidden', message: "Its session's row has been changed to hide it" } : null)
    );
  };

  const selection = `SELECT e.* FROM unnest($1::uuid[], $2::timestamptz[]) AS k (id, received_at),
    LATERAL (SELECT * FROM events WHERE received_at = k.received_at AND segment_id = k.id OFFSET 0) e`;
  let count = 0;
  for await (const page of streamEvents(
    sql,
    selection,
    [held.map(({ id }) => id), held.map(({ received_at }) => received_at)],
    'all',
  )) {
    count += page.length;
    for (const stored of page) {
      const verdict = judge(stored);
      const { event, number, segment_id } = stored;
      if (verdict) report({ ...verdict, session_id: event.session_id, event_id: event.event_id, number, segment_id });
    }
  }
  for (const { segment, seen } of sound.values()) reportAbsent(segment, seen, forgotten, report);
  return count;
}

/** Finds what no segment leads to: rows that were slipped in, and sessions that lack events of a dropped segment. */
export async function checkStrays(sql: Sql, project: Project, forgotten: Forgotten, report: Report): Promise<void> {
  await sql.allowScans();
  const strays = `SELECT s.session_id, e.event_id, e.number, e.segment_id FROM events e JOIN sessions s ON s.key = e.session_key
    WHERE s.project_id = $1 AND NOT EXISTS (SELECT FROM segments g WHERE g.id = e.segment_id AND g.received_at = e.received_at AND g.project_id = $1)`;
  for await (const page of sql.stream<Omit<Fault, 'kind' | 'message'>>(strays, [project.id])) {
    for (const place of page)
      report({ kind: 'inserted', message: 'The event belongs to no segment of the ledger', ...place });
  }
  const orphans = `SELECT session_id FROM sessions s WHERE project_id = $1 AND (
    key IN (SELECT session_key FROM contents c WHERE NOT EXISTS (
      SELECT FROM events e WHERE e.session_key = c.session_key AND e.number = c.number AND e.received_at = c.received_at))
    OR (salt IS NULL AND EXISTS (SELECT FROM messages WHERE session_key = s.key)))`;
  for await (const page of sql.stream<{ session_id: string }>(orphans, [project.id])) {
    for (const place of page)
      report({ kind: 'text', message: 'The session holds text that belongs to no event', ...place });
  }
  const counts = `SELECT session_id, next_number, expired_before, count(e.number) AS held FROM sessions s LEFT JOIN events e ON e.session_key = s.key
    WHERE s.project_id = $1 GROUP BY session_id, next_number, expired_before, s.key
    HAVING expired_before > 0 OR count(e.number) <> next_number`;
  for await (const page of sql.stream<Bounds & { held: number }>(counts, [project.id])) {
    for (const { session_id, next_number, held } of page) {
      const due = next_number - forgotten.expiredBefore(session_id);
      if (held !== due)
        report({
          kind: held < due ? 'deleted' : 'inserted',
          message: `The session should hold ${due} events, and holds ${held}`,
          session_id,
        });
    }
  }
}
