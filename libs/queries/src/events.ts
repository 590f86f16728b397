import { z } from 'zod';
import { formatTime, RECORD_KEY, toJsonEvent } from '#lib/events';
import type { Recorded } from '#lib/events';
import { readEvents } from '#lib/store';
import type { SessionRow, Sql, StoredEvent, TextDepth } from '#lib/store';
import { readCursor, writeCursor } from './paging.js';
import type { Page, Paging } from './paging.js';
import { showTime, timeInput } from './shapes.js';

const LAST_SEQ = '9223372036854775807';
/** The same expressions as the index `events_by_story`. */
const STORY = `coalesce("timestamp", 'infinity'), (producer_id IS NULL), coalesce(producer_id, ''), coalesce(seq, ${LAST_SEQ}), event_id`;
/** A page ends early, with a cursor, once it holds this much text. */
const PAGE_CHARACTERS = 32 * 1024 * 1024;

const place = z.tuple([timeInput.nullable(), z.string().nullable(), z.int().nullable(), z.string()]);

export interface EventFilter extends Paging {
  step_id?: string | undefined;
  event_type?: string | undefined;
}

export function showEvent({ event, number, received_at, via }: Recorded): object {
  return { ...toJsonEvent(event), [RECORD_KEY]: { number, received_at: formatTime(received_at), via } };
}

/** A session's events in story order. */
export async function pageEvents(sql: Sql, session: SessionRow, filter: EventFilter): Promise<Page<StoredEvent>> {
  const after = readCursor(filter.cursor, place);
  const start = after
    ? [after[0] ?? 'infinity', after[1] === null, after[1] ?? '', after[2] ?? LAST_SEQ, after[3]]
    : ['-infinity', false, '', 0, ''];
  const candidates = `SELECT * FROM events
    WHERE session_key = $1 AND leaf_index >= 0 AND received_at BETWEEN $2 AND $3 AND (${STORY}) > ($4, $5, $6, $7, $8)
      AND ($9::text IS NULL OR step_id = $9) AND ($10::text IS NULL OR event_type = $10)
    ORDER BY ${STORY} LIMIT $11`;
  const values = [
    session.key,
    session.first_received_at,
    session.last_received_at,
    ...start,
    filter.step_id,
    filter.event_type,
  ];
  await sql.preferIndexOrder();
  const lengths = await sql.query<{ text_length: number }>(`SELECT text_length FROM (${candidates}) page`, [
    ...values,
    filter.limit + 1,
  ]);
  let count = 0;
  for (let text = 0; count < Math.min(filter.limit, lengths.length) && text < PAGE_CHARACTERS; count++) {
    text += lengths[count]!.text_length;
  }
  const data = await readEvents(sql, candidates, [...values, count]);
  const last = count < lengths.length && data.at(-1)!.event;
  return {
    data,
    next_cursor: last ? writeCursor([showTime(last.timestamp), last.producer_id, last.seq, last.event_id]) : null,
  };
}

export async function findEvent(
  sql: Sql,
  session: SessionRow,
  eventId: string,
  text?: TextDepth,
): Promise<StoredEvent | undefined> {
  const selection = 'SELECT * FROM events WHERE session_key = $1 AND event_id = $2 AND received_at >= $3';
  return (await readEvents(sql, selection, [session.key, eventId, session.first_received_at], text))[0];
}
