export const STATUSES = ['ok', 'error', 'cancelled', 'dropped'] as const;
export type Status = (typeof STATUSES)[number];

export const TOKEN_FIELDS = [
  'input_tokens',
  'output_tokens',
  'cache_read_tokens',
  'cache_write_tokens',
  'reasoning_tokens',
] as const;
export const USAGE_FIELDS = [...TOKEN_FIELDS, 'cost_usd'] as const;
export type Usage = Record<(typeof USAGE_FIELDS)[number], number | null>;

/** How an event reached the service. `service` marks the service's own acts. */
export type Via = 'kafka' | 'http' | 'otlp' | 'service';

/** Microseconds since 1970. A bigint, because years 1 to 9999 do not fit a number. */
export type Micros = bigint;

export interface Cause {
  kind: string;
  step_id: string;
  session_id: string | null;
}

export interface Message {
  role: string;
  content: string | null;
  name: string | null;
  tool_calls: string | null;
  tool_call_id: string | null;
}

/** A checked event. `avro/audit-event.avsc` documents the fields; text is well-formed Unicode. */
export interface AuditEvent extends Usage {
  event_id: string;
  session_id: string;
  event_type: string;
  timestamp: Micros | null;
  context_trace_id: string | null;
  producer_id: string | null;
  seq: number | null;
  monotonic_ns: bigint | null;
  agent: string | null;
  step_id: string | null;
  parent_step_id: string | null;
  causes: Cause[];
  name: string | null;
  started_at: Micros | null;
  status: Status | null;
  error_type: string | null;
  error_message: string | null;
  input: string | null;
  output: string | null;
  messages: Message[] | null;
  provider: string | null;
  model_requested: string | null;
  model_served: string | null;
  /** Inherits nothing, so `__proto__` is a key like any other. */
  attributes: Record<string, string>;
}

/** An event with what the service added when it stored it. */
export interface Recorded {
  event: AuditEvent;
  /** The event's place in its session by arrival: from 0, without gaps. */
  number: number;
  received_at: Micros;
  via: Via;
  /** The `cache_hit` attribute, kept apart from the text so that figures outlive an erasure. */
  cache_hit: boolean;
  /** Stands for the free text in the ledger. Null if the session had been erased when the event came. */
  commitment: Buffer | null;
}

type Sparse<T, Required extends keyof T> = Pick<T, Required> & { [K in keyof T]?: T[K] | undefined };

/** An event as a reader of another format writes it. `readEvent` checks and completes it. */
export type EventDraft = Sparse<Omit<AuditEvent, 'causes' | 'messages'>, 'event_id' | 'session_id' | 'event_type'> & {
  causes?: Sparse<Cause, 'kind' | 'step_id'>[];
  messages?: Sparse<Message, 'role'>[] | null;
};

/** The answer to a request that sent events. */
export interface Receipt {
  accepted: number;
  rejected: { index: number; reason: string }[];
}

const MIB = 1024 * 1024;
export const LIMITS = {
  eventBytes: 16 * MIB,
  requestBytes: 64 * MIB,
  idBytes: 512,
  entries: 100_000,
  tokens: 1e11,
  costUsd: 1e6,
} as const;

/** Input that can never be stored. The message names the cause and quotes none of the input, which may be secret. */
export class InvalidEvent extends Error {}

const NOTHING: object = Object.freeze(Object.create(null));

/** A map that inherits no keys. With no prototype at all, V8 would keep it in a slower and larger form. */
export const emptyMap = <Value = string>(): Record<string, Value> => Object.create(NOTHING);
