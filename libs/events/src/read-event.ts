import { emptyMap, InvalidEvent, LIMITS, STATUSES } from './event.js';
import type { AuditEvent, Cause, Message, Micros, Status } from './event.js';
import { stringifyJson } from './json.js';
import { isInRange, parseTime } from './time.js';

type Fields = Record<string, unknown>;

/** The key under which the API adds what the service knows of an event. Ignored on the way back in. */
export const RECORD_KEY = '_causelog';

/** Characters read so far for the event in hand; cheaper than walking it a second time. */
let characters = 0;

function text(value: unknown): string | null {
  if (value == null) return null;
  const result =
    typeof value === 'string' ? value : Buffer.isBuffer(value) ? value.toString('base64') : stringifyJson(value);
  characters += result.length;
  return result.toWellFormed();
}

function id(value: unknown, field: string): string | null {
  if (value == null || value === '') return null;
  if (typeof value === 'object' || typeof value === 'boolean') throw new InvalidEvent(`${field} must be text`);
  const result = text(value)!;
  if (result.length * 3 > LIMITS.idBytes && Buffer.byteLength(result) > LIMITS.idBytes) {
    throw new InvalidEvent(`${field} is longer than the limit of ${LIMITS.idBytes} bytes for an id`);
  }
  return result;
}

function requiredId(value: unknown, field: string): string {
  const result = id(value, field);
  if (result === null) throw new InvalidEvent(`${field} is required`);
  return result;
}

function time(value: unknown, field: string): Micros | null {
  if (value == null) return null;
  const result = typeof value === 'bigint' ? value : typeof value === 'string' ? parseTime(value) : null;
  if (result === null) {
    throw new InvalidEvent(`${field} must be an RFC 3339 time with an offset, such as 2027-01-02T15:04:05Z`);
  }
  if (!isInRange(result)) {
    throw new InvalidEvent(
      `${field} lies outside the years 1 to 9999; Avro times are in microseconds, JSON times in RFC 3339`,
    );
  }
  return result;
}

function amount(value: unknown, field: string, max: number): number | null {
  if (value == null) return null;
  const result = typeof value === 'string' && /^\d+(\.\d+)?(e[+-]?\d+)?$/i.test(value) ? Number(value) : value;
  if (typeof result !== 'number' || !(result >= 0 && result <= max)) {
    throw new InvalidEvent(`${field} must be a number from 0 to ${max}`);
  }
  // Turns -0 into 0, which is how it comes back from storage.
  return result + 0;
}

function count(value: unknown, field: string, max: number = LIMITS.tokens): number | null {
  const result = amount(value, field, max);
  if (result !== null && !Number.isInteger(result)) throw new InvalidEvent(`${field} must be a whole number`);
  return result;
}

function long(value: unknown, field: string): bigint | null {
  if (value == null) return null;
  if (
    typeof value === 'bigint' ||
    Number.isInteger(value) ||
    (typeof value === 'string' && /^-?\d{1,19}$/.test(value))
  ) {
    const result = BigInt(value as bigint | number | string);
    if (BigInt.asIntN(64, result) === result) return result;
  }
  throw new InvalidEvent(`${field} must be a 64-bit whole number`);
}

function status(value: unknown): Status | null {
  if (value == null || value === '') return null;
  if (!STATUSES.includes(value as Status)) throw new InvalidEvent(`status must be one of ${STATUSES.join(', ')}`);
  return value as Status;
}

function object(value: unknown, what: string): Fields {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new InvalidEvent(`${what} must be an object`);
  }
  return value as Fields;
}

function bounded<T>(entries: T[], what: string): T[] {
  if (entries.length > LIMITS.entries) throw new InvalidEvent(`more ${what} than the limit of ${LIMITS.entries}`);
  return entries;
}

/** Adds an attribute, under a longer key if its own is taken. */
function keep(attributes: Record<string, string>, key: string, value: unknown): void {
  if (value == null) return;
  let free = text(key)!;
  while (free in attributes) free = `field.${free}`;
  attributes[free] = text(value)!;
}

function keepUnknown(attributes: Record<string, string>, raw: Fields, known: object, prefix: string): void {
  const keys = bounded(Object.keys(raw), 'fields');
  const own = Object.keys(known);
  keys.forEach((key, at) => {
    // Avro records have their fields in our order, which spares the look-up.
    if (key !== own[at] && !Object.hasOwn(known, key) && key !== RECORD_KEY) keep(attributes, prefix + key, raw[key]);
  });
}

function list<T extends object>(
  value: unknown,
  field: string,
  attributes: Record<string, string>,
  read: (item: Fields) => T,
): T[] {
  if (value == null) return [];
  if (!Array.isArray(value)) throw new InvalidEvent(`${field} must be a list`);
  return bounded(value, field).map((item: unknown, index) => {
    const raw = object(item, `each of ${field}`);
    const result = read(raw);
    keepUnknown(attributes, raw, result, `${field}.${index}.`);
    return result;
  });
}

function cause(raw: Fields): Cause {
  return {
    kind: requiredId(raw.kind, "a cause's kind"),
    step_id: requiredId(raw.step_id, "a cause's step_id"),
    session_id: id(raw.session_id, "a cause's session_id"),
  };
}

function message(raw: Fields): Message {
  const role = text(raw.role);
  if (role === null) throw new InvalidEvent("a message's role is required");
  return {
    role,
    content: text(raw.content),
    name: text(raw.name),
    tool_calls: text(raw.tool_calls),
    tool_call_id: text(raw.tool_call_id),
  };
}

/** The UTF-8 bytes of all of the text in a value. */
export function textBytes(value: unknown): number {
  if (typeof value === 'string') return Buffer.byteLength(value);
  if (typeof value !== 'object' || value === null) return 0;
  const isMap = !(value instanceof Object);
  let bytes = 0;
  for (const [key, item] of Object.entries(value)) bytes += textBytes(item) + (isMap ? Buffer.byteLength(key) : 0);
  return bytes;
}

export function checkSize(event: AuditEvent, what: string): void {
  if (textBytes(event) > LIMITS.eventBytes) throw new InvalidEvent(`${what} is larger than the limit of 16 MiB`);
}

/**
 * Checks an event from any way in, and completes it. Times are RFC 3339 text or bigint microseconds. Structured values
 * in text fields become JSON text, and unknown fields become attributes. Throws `InvalidEvent`.
 */
export function readEvent(input: unknown): AuditEvent {
  const raw = object(input, 'an event');
  characters = 0;
  const attributes = emptyMap();
  if (raw.attributes != null) {
    const given = object(raw.attributes, 'attributes');
    for (const key of bounded(Object.keys(given), 'attributes')) keep(attributes, key, given[key]);
  }
  const messages = list(raw.messages, 'messages', attributes, message);
  const event: AuditEvent = {
    event_id: requiredId(raw.event_id, 'event_id'),
    session_id: requiredId(raw.session_id, 'session_id'),
    event_type: requiredId(raw.event_type, 'event_type'),
    timestamp: time(raw.timestamp, 'timestamp'),
    context_trace_id: id(raw.context_trace_id, 'context_trace_id'),
    producer_id: id(raw.producer_id, 'producer_id'),
    seq: count(raw.seq, 'seq', Number.MAX_SAFE_INTEGER),
    monotonic_ns: long(raw.monotonic_ns, 'monotonic_ns'),
    agent: text(raw.agent),
    step_id: id(raw.step_id, 'step_id'),
    parent_step_id: id(raw.parent_step_id, 'parent_step_id'),
    causes: list(raw.causes, 'causes', attributes, cause),
    name: text(raw.name),
    started_at: time(raw.started_at, 'started_at'),
    status: status(raw.status),
    error_type: text(raw.error_type),
    error_message: text(raw.error_message),
    input: text(raw.input),
    output: text(raw.output),
    messages: messages.length > 0 ? messages : null,
    provider: text(raw.provider),
    model_requested: text(raw.model_requested),
    model_served: text(raw.model_served),
    input_tokens: count(raw.input_tokens, 'input_tokens'),
    output_tokens: count(raw.output_tokens, 'output_tokens'),
    cache_read_tokens: count(raw.cache_read_tokens, 'cache_read_tokens'),
    cache_write_tokens: count(raw.cache_write_tokens, 'cache_write_tokens'),
    reasoning_tokens: count(raw.reasoning_tokens, 'reasoning_tokens'),
    cost_usd: amount(raw.cost_usd, 'cost_usd', LIMITS.costUsd),
    attributes,
  };
  keepUnknown(attributes, raw, event, '');
  bounded(Object.keys(attributes), 'attributes and unknown fields');
  if (characters * 3 > LIMITS.eventBytes) checkSize(event, 'the event');
  return event;
}

/** The prefix of the service's own event types, and of the sessions that hold them. */
export const SERVICE_PREFIX = 'causelog.';

/** The session that holds a project's record of what the service itself did. */
export const SERVICE_SESSION = `${SERVICE_PREFIX}audit`;

/** `readEvent` for what producers send, which may not pass for the service's own acts. */
export function readProducerEvent(input: unknown): AuditEvent {
  const event = readEvent(input);
  if (event.event_type.startsWith(SERVICE_PREFIX) || event.session_id.startsWith(SERVICE_PREFIX)) {
    throw new InvalidEvent(`event types and session ids that begin with "${SERVICE_PREFIX}" are the service's own`);
  }
  return event;
}
