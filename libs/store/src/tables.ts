import type { AuditEvent, Cause, Message, Micros, Recorded, TEXT_FIELDS } from '#lib/events';
import type { SessionSummary, Step } from '#lib/graph';
import type { Span } from '#lib/ledger';
import type { Rollup } from '#lib/metrics';
import { table } from './table.js';

// The tables of the bulk path. Their times are bigint microseconds.

interface OfProject {
  project_id: number;
}

export interface OfSession extends OfProject {
  session_key: number;
}

const ofSession = { project_id: 'integer', session_key: 'bigint' } as const;
const usage = {
  input_tokens: 'bigint',
  output_tokens: 'bigint',
  cache_read_tokens: 'bigint',
  cache_write_tokens: 'bigint',
  reasoning_tokens: 'bigint',
  cost_usd: 'float8',
} as const;
const models = { provider: 'text', model_requested: 'text', model_served: 'text' } as const;
const labels = { objective_type: 'text', feature: 'text', version: 'text' } as const;

export interface SessionRow extends OfProject, SessionSummary {
  key: number;
  session_id: string;
  /** Null once the session's text has been erased. */
  salt: Buffer | null;
  next_number: number;
  /** Events numbered below this have expired. */
  expired_before: number;
  first_received_at: Micros;
  last_received_at: Micros;
}

export const sessions = table<SessionRow>('sessions', ['key'], {
  key: 'bigint',
  project_id: 'integer',
  session_id: 'text',
  salt: 'bytea',
  next_number: 'bigint',
  expired_before: 'bigint',
  first_received_at: 'timestamptz',
  last_received_at: 'timestamptz',
  started_at: 'timestamptz',
  ended_at: 'timestamptz',
  duration_ms: 'float8',
  status: 'text',
  objective: 'text',
  agent: 'text',
  context_trace_id: 'text',
  ...labels,
  user_id: 'text',
  task_count: 'integer',
  llm_calls: 'integer',
  tool_calls: 'integer',
  step_count: 'integer',
  failed_steps: 'integer',
  open_steps: 'integer',
  input_tokens: 'float8',
  output_tokens: 'float8',
  cache_read_tokens: 'float8',
  cache_write_tokens: 'float8',
  reasoning_tokens: 'float8',
  cost_usd: 'float8',
  missing_events: 'float8',
  fold: 'json',
});

export interface EventRow
  extends OfSession, Omit<Recorded, 'event'>, Omit<AuditEvent, (typeof TEXT_FIELDS)[number] | 'session_id' | 'causes'> {
  segment_id: string;
  leaf_index: number;
  /** Roughly how much text the event has, so that a page can be bounded before any is read. */
  text_length: number;
  causes: Cause[] | null;
}

export const events = table<EventRow>('events', ['session_key', 'number'], {
  ...ofSession,
  number: 'bigint',
  received_at: 'timestamptz',
  segment_id: 'uuid',
  leaf_index: 'integer',
  text_length: 'integer',
  via: 'text',
  cache_hit: 'boolean',
  commitment: 'bytea',
  event_id: 'text',
  event_type: 'text',
  timestamp: 'timestamptz',
  context_trace_id: 'text',
  producer_id: 'text',
  seq: 'bigint',
  monotonic_ns: 'bigint',
  step_id: 'text',
  parent_step_id: 'text',
  causes: 'json',
  started_at: 'timestamptz',
  status: 'text',
  error_type: 'text',
  ...models,
  ...usage,
});

export interface ContentRow
  extends OfSession, Pick<AuditEvent, 'agent' | 'name' | 'input' | 'output' | 'error_message'> {
  number: number;
  received_at: Micros;
  attributes: Record<string, string> | null;
  /** The hashes of the prompt's messages, end to end. */
  message_hashes: Buffer | null;
}

export const contents = table<ContentRow>('contents', ['session_key', 'number'], {
  ...ofSession,
  number: 'bigint',
  received_at: 'timestamptz',
  agent: 'text',
  name: 'text',
  input: 'text',
  output: 'text',
  error_message: 'text',
  attributes: 'json',
  message_hashes: 'bytea',
});

export type MessageRow = OfSession & Message & { hash: Buffer };

export const messages = table<MessageRow>('messages', ['session_key', 'hash'], {
  ...ofSession,
  hash: 'bytea',
  role: 'text',
  content: 'text',
  name: 'text',
  tool_calls: 'text',
  tool_call_id: 'text',
});

export interface ConflictRow extends OfSession {
  event_id: string;
  fingerprint: Buffer;
  fields: string[];
  received_at: Micros;
}

export const conflicts = table<ConflictRow>('conflicts', ['session_key', 'fingerprint'], {
  ...ofSession,
  event_id: 'text',
  fingerprint: 'bytea',
  fields: 'json',
  received_at: 'timestamptz',
});

export type StepRow = OfSession & Step;

export const steps = table<StepRow>('steps', ['session_key', 'step_id'], {
  ...ofSession,
  step_id: 'text',
  parent_step_id: 'text',
  cut_parent_id: 'text',
  position: 'text',
  kind: 'text',
  status: 'text',
  error_type: 'text',
  name: 'text',
  own_agent: 'text',
  agent: 'text',
  ...models,
  ...usage,
  cache_hit: 'boolean',
  started_at: 'timestamptz',
  ended_at: 'timestamptz',
  counted_at: 'timestamptz',
  start_ns: 'bigint',
  end_ns: 'bigint',
  duration_ms: 'float8',
  bad_time: 'boolean',
  children: 'integer',
  tokens_below: 'integer',
  cost_below: 'integer',
  llm_tokens_below: 'integer',
  llm_cost_below: 'integer',
  ranks: 'text',
});

export interface EdgeRow extends OfSession {
  /** The effect. Empty when it is the session as a whole. */
  step_id: string;
  kind: string;
  from_session_id: string;
  from_step_id: string;
}

export const edges = table<EdgeRow>('edges', ['session_key', 'step_id', 'from_session_id', 'from_step_id', 'kind'], {
  ...ofSession,
  step_id: 'text',
  kind: 'text',
  from_session_id: 'text',
  from_step_id: 'text',
});

/** A rollup's `grain` is its width in seconds, or one of these. Pending rows are a minute wide and await compaction. */
export const PENDING = 0;
/** The share of expired sessions, kept so that a rebuild can restore it. Queries do not read these rows. */
export const FROZEN = -1;

export type RollupRow = OfProject & Rollup & { grain: number; series: Buffer };

export const rollups = table<RollupRow>('rollups', ['project_id', 'grain', 'kind', 'time', 'series'], {
  project_id: 'integer',
  grain: 'integer',
  time: 'timestamptz',
  kind: 'text',
  series: 'bytea',
  agent: 'text',
  model: 'text',
  tool: 'text',
  ...labels,
  count: 'float8',
  ok: 'float8',
  error: 'float8',
  tasks: 'float8',
  tokens: 'float8',
  token_steps: 'float8',
  cost_nanos: 'float8',
  cost_steps: 'float8',
  latency_buckets: 'integer[]',
  latency_counts: 'integer[]',
});

export interface SegmentRow extends OfProject {
  id: string;
  /** The segment's place in its project's log. Null until it is sealed. */
  log_index: number | null;
  received_at: Micros;
  size: number;
  root: Buffer;
  key_id: string;
  mac: Buffer;
  spans: Span[];
  /** The leaf hashes, end to end. */
  leaves: Buffer;
}

export const segments = table<SegmentRow>('segments', ['id'], {
  id: 'uuid',
  project_id: 'integer',
  log_index: 'bigint',
  received_at: 'timestamptz',
  size: 'integer',
  root: 'bytea',
  key_id: 'text',
  mac: 'bytea',
  spans: 'json',
  leaves: 'bytea',
});

export type LogNodeRow = OfProject & { level: number; index: number; hash: Buffer };

export const logNodes = table<LogNodeRow>('log_nodes', ['project_id', 'level', 'index'], {
  project_id: 'integer',
  level: 'integer',
  index: 'bigint',
  hash: 'bytea',
});

export interface ParkedRow extends OfProject {
  /** Where the record was in Kafka, so that reading it twice parks it once. */
  id: string;
  reason: string;
  /** A hash of the record's key, by which an erasure finds it. */
  key_hash: Buffer | null;
  key_id: string;
  sealed: Buffer;
  parked_at: Micros;
}

export const parked = table<ParkedRow>('parked', ['project_id', 'id'], {
  project_id: 'integer',
  id: 'text',
  reason: 'text',
  key_hash: 'bytea',
  key_id: 'text',
  sealed: 'bytea',
  parked_at: 'timestamptz',
});
