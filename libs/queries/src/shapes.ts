// What the API answers with. The OpenAPI document is made from these.
import { z } from 'zod';
import { formatTime, isInRange, parseTime, RECORD_KEY, STATUSES } from '#lib/events';
import type { Micros } from '#lib/events';
import { STEP_KINDS } from '#lib/graph';

export const timeText = z.iso.datetime({ offset: true });
export const showTime = (time: Micros | null): string | null => (time === null ? null : formatTime(time));

/** An RFC 3339 time, read as microseconds. */
export const timeInput = z.string().transform((text, context) => {
  // A plus sign that was not escaped reaches us as a space.
  const time = parseTime(text.replace(/ (?=\d\d:?\d\d$)/, '+'));
  if (!isInRange(time)) context.addIssue('expected an RFC 3339 time with an offset, such as 2027-01-02T15:04:05Z');
  return time ?? z.NEVER;
});

const text = z.string().nullable();
const number = z.number().nullable();
const attributes = z.record(z.string(), z.string());
const usage = {
  input_tokens: number,
  output_tokens: number,
  cache_read_tokens: number,
  cache_write_tokens: number,
  reasoning_tokens: number,
  cost_usd: number,
};
const models = { provider: text, model_requested: text, model_served: text };
const cause = z.object({ kind: z.string(), step_id: z.string(), session_id: text });

export const eventShape = z.object({
  event_id: z.string(),
  session_id: z.string(),
  event_type: z.string(),
  timestamp: timeText.nullable(),
  context_trace_id: text,
  producer_id: text,
  seq: number,
  monotonic_ns: number.describe('May pass 2^53'),
  agent: text,
  step_id: text,
  parent_step_id: text,
  causes: z.array(cause),
  name: text,
  started_at: timeText.nullable(),
  status: z.enum(STATUSES).nullable(),
  error_type: text,
  error_message: text,
  input: text,
  output: text,
  messages: z
    .array(z.object({ role: z.string(), content: text, name: text, tool_calls: text, tool_call_id: text }))
    .nullable(),
  ...models,
  ...usage,
  attributes,
  [RECORD_KEY]: z
    .object({ number: z.number(), received_at: timeText, via: z.string() })
    .describe('What the service added'),
});

export const sessionShape = z.object({
  session_id: z.string(),
  objective: text,
  status: z.enum(['running', ...STATUSES]),
  started_at: timeText,
  ended_at: timeText.nullable(),
  duration_ms: number,
  last_received_at: timeText,
  agent: text,
  context_trace_id: text,
  objective_type: text,
  feature: text,
  version: text,
  user_id: text,
  event_count: z.number(),
  task_count: z.number(),
  llm_calls: z.number(),
  tool_calls: z.number(),
  step_count: z.number(),
  failed_steps: z.number(),
  open_steps: z.number(),
  ...usage,
  missing_events: number.describe('Gaps in the producers’ seq; null if they sent none'),
  erased: z.boolean(),
});

export const sessionDetailShape = sessionShape.extend({
  attributes: attributes.describe('Those of session.started, or else of the first root step, and of session.ended'),
  conflicts: z.number().describe('Repeats of an event id that had other content'),
});

export const NODE_FLAGS = ['cycle', 'bad_time', 'cache_hit', 'wrapper', 'tokens_are_total', 'cost_is_total'] as const;

export const nodeShape = z.object({
  session_id: z.string(),
  step_id: z.string(),
  parent_step_id: text,
  kind: z.enum(STEP_KINDS),
  name: text,
  agent: text,
  status: z.enum(['pending', 'running', ...STATUSES]).nullable(),
  error_type: text,
  started_at: timeText.nullable(),
  ended_at: timeText.nullable(),
  duration_ms: number,
  ...models,
  ...usage,
  flags: z.array(z.enum(NODE_FLAGS)),
});

export const edgeShape = z.object({
  from: z.string(),
  to: z.string(),
  kind: z.string(),
  from_session_id: z.string().optional().describe('Only when the cause is in another session'),
});

export const graphShape = z.object({ nodes: z.array(nodeShape), edges: z.array(edgeShape), next_cursor: text });
export const conflictShape = z.object({ event_id: z.string(), fields: z.array(z.string()), received_at: timeText });
export const gapShape = z.object({ producer_id: text, first_seq: z.number(), last_seq: z.number() });

export const listOf = (item: z.ZodType): z.ZodType => z.object({ data: z.array(item), next_cursor: text });
