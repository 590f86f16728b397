import { emptyMap } from '#lib/events';
import type { AuditEvent, Cause, Message, Recorded } from '#lib/events';
import { splitHashes } from '#lib/ledger';
import type { Sql } from './sql.js';
import type { ContentRow, EventRow, MessageRow } from './tables.js';

/** An event read back. The API, exports and verification all read events this way, so they see the same rows. */
export interface StoredEvent extends Recorded {
  session_key: number;
  segment_id: string;
  leaf_index: number;
  /** The session's salt; null once it is erased. */
  salt: Buffer | null;
  /** Whether the row that holds the event's text is there. */
  has_content: boolean;
}

type Joined = EventRow & ContentRow & { session_id: string; salt: Buffer | null; has_content: boolean };

async function readMessages(sql: Sql, rows: Joined[]): Promise<Map<string, Message>> {
  const wanted = new Map<string, [number, Buffer]>();
  for (const { session_key, message_hashes } of rows) {
    for (const hash of splitHashes(message_hashes)) wanted.set(messageKey(session_key, hash), [session_key, hash]);
  }
  if (wanted.size === 0) return new Map();
  const pairs = [...wanted.values()];
  const found = await sql.query<MessageRow>(
    `SELECT m.* FROM unnest($1::bigint[], $2::bytea[]) AS k (key, hash),
       LATERAL (SELECT * FROM messages WHERE session_key = k.key AND hash = k.hash LIMIT 1) m`,
    [pairs.map(([key]) => key), pairs.map(([, hash]) => hash)],
  );
  return new Map(
    found.map(({ session_key, hash, role, content, name, tool_calls, tool_call_id }) => [
      messageKey(session_key, hash),
      { role, content, name, tool_calls, tool_call_id },
    ]),
  );
}

export function messageKey(sessionKey: number, hash: Buffer): string {
  return `${sessionKey} ${hash.toString('latin1')}`;
}

/** Only what the ledger covers is served, whatever else the column has been made to hold. */
function toCause(stored: Cause | null): Cause {
  const { kind, step_id, session_id } = { ...stored } as Cause;
  return { kind, step_id, session_id };
}

function toEvent(row: Joined, messages: Message[] | null): AuditEvent {
  return {
    event_id: row.event_id,
    session_id: row.session_id,
    event_type: row.event_type,
    timestamp: row.timestamp,
    context_trace_id: row.context_trace_id,
    producer_id: row.producer_id,
    seq: row.seq,
    monotonic_ns: row.monotonic_ns === null ? null : BigInt(row.monotonic_ns),
    agent: row.agent ?? null,
    step_id: row.step_id,
    parent_step_id: row.parent_step_id,
    causes: Array.isArray(row.causes) ? row.causes.map(toCause) : [],
    name: row.name ?? null,
    started_at: row.started_at,
    status: row.status,
    error_type: row.error_type,
    error_message: row.error_message ?? null,
    input: row.input ?? null,
    output: row.output ?? null,
    messages,
    provider: row.provider,
    model_requested: row.model_requested,
    model_served: row.model_served,
    input_tokens: row.input_tokens,
    output_tokens: row.output_tokens,
    cache_read_tokens: row.cache_read_tokens,
    cache_write_tokens: row.cache_write_tokens,
    reasoning_tokens: row.reasoning_tokens,
    cost_usd: row.cost_usd,
    attributes: Object.assign(emptyMap(), row.attributes),
  };
}

/** How much of the free text to read: all, only what the graph uses, or none. */
export type TextDepth = 'all' | 'labels' | 'none';

const TEXT_COLUMNS: Record<TextDepth, string> = {
  all: 'agent, name, input, output, error_message, attributes, message_hashes',
  labels: `agent, name, attributes, CASE WHEN e.event_type = 'session.started' THEN input END AS input`,
  none: '',
};

function withText(selection: string, text: TextDepth): string {
  const contents = `LEFT JOIN LATERAL (
    SELECT true AS has_content, ${TEXT_COLUMNS[text]} FROM contents
    WHERE session_key = e.session_key AND number = e.number AND received_at = e.received_at OFFSET 0) c ON true`;
  return `SELECT * FROM (${selection} OFFSET 0) e
    CROSS JOIN LATERAL (SELECT session_id, salt FROM sessions WHERE key = e.session_key OFFSET 0) s
    ${text === 'none' ? '' : contents}`;
}

async function assemble(sql: Sql, rows: Joined[]): Promise<StoredEvent[]> {
  const bodies = await readMessages(sql, rows);
  return rows.map((row) => {
    const prompt = splitHashes(row.message_hashes).map((hash) => bodies.get(messageKey(row.session_key, hash)));
    const found = prompt.filter((message) => message !== undefined);
    const { number, received_at, via, cache_hit, commitment, session_key, segment_id, leaf_index, salt } = row;
    const event = toEvent(row, found.length > 0 ? found : null);
    const has_content = row.has_content === true;
    return {
      event,
      number,
      received_at,
      via,
      cache_hit,
      commitment,
      session_key,
      segment_id,
      leaf_index,
      salt,
      has_content,
    };
  });
}

/** Reads the events that `selection` picks: a query that gives whole rows of `events`, in the order wanted. */
export async function readEvents(
  sql: Sql,
  selection: string,
  values: unknown[],
  text: TextDepth = 'all',
): Promise<StoredEvent[]> {
  return assemble(sql, await sql.query<Joined>(withText(selection, text), values));
}

/** `readEvents` a page at a time, within a transaction. */
export async function* streamEvents(
  sql: Sql,
  selection: string,
  values: unknown[],
  text: TextDepth,
): AsyncGenerator<StoredEvent[]> {
  for await (const rows of sql.stream<Joined>(withText(selection, text), values)) yield assemble(sql, rows);
}
