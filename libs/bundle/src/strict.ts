// People read a bundle too, so nothing may be in it that the hashes do not cover. Intake is lenient; this is not.
import { z } from 'zod';
import { emptyMap, parseJson, parseTime, STATUSES } from '#lib/events';
import type { AuditEvent } from '#lib/events';

function countNames(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const items = Object.values(value);
  return items.reduce((sum: number, item) => sum + countNames(item), Array.isArray(value) ? 0 : items.length);
}

/** `parseJson`, but a repeated name is refused: its first value would be seen and not checked. */
export function parseOnce(text: string): unknown {
  const value = parseJson(text);
  let names = 0;
  for (let at = 0, isInString = false; at < text.length; at++) {
    if (text[at] === '"') isInString = !isInString;
    else if (text[at] === '\\') at++;
    else if (text[at] === ':' && !isInString) names++;
  }
  if (names !== countNames(value)) throw new RangeError('a name is repeated');
  return value;
}

const orNull = <T>(shape: z.ZodType<T>): z.ZodType<T | null> => shape.nullable().default(null);
const text = orNull(z.string());
const count = orNull(z.int());

export const time = z.string().transform(parseTime).pipe(z.bigint('expected an RFC 3339 time'));

// z.record would drop the key `__proto__`.
const attributes = z
  .custom<object>(
    (value) =>
      value instanceof Object &&
      !Array.isArray(value) &&
      Object.values(value).every((item) => typeof item === 'string'),
  )
  .default({})
  .transform((given) => Object.assign(emptyMap(), given));

export const strictEvent: z.ZodType<AuditEvent> = z.strictObject({
  event_id: z.string(),
  session_id: z.string(),
  event_type: z.string(),
  timestamp: orNull(time),
  context_trace_id: text,
  producer_id: text,
  seq: count,
  monotonic_ns: orNull(z.union([z.int().transform(BigInt), z.int64()])),
  agent: text,
  step_id: text,
  parent_step_id: text,
  causes: z.array(z.strictObject({ kind: z.string(), step_id: z.string(), session_id: text })).default([]),
  name: text,
  started_at: orNull(time),
  status: orNull(z.enum(STATUSES)),
  error_type: text,
  error_message: text,
  input: text,
  output: text,
  messages: orNull(
    z.array(z.strictObject({ role: z.string(), content: text, name: text, tool_calls: text, tool_call_id: text })),
  ),
  provider: text,
  model_requested: text,
  model_served: text,
  input_tokens: count,
  output_tokens: count,
  cache_read_tokens: count,
  cache_write_tokens: count,
  reasoning_tokens: count,
  cost_usd: orNull(z.number()),
  attributes,
});
