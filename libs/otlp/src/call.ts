import { LIMITS } from '#lib/events';
import type { EventDraft } from '#lib/events';
import { finishReason } from './content.js';
import { LABELS } from './conventions.js';
import type { Reading } from './reading.js';
import { isFields, structured, toText } from './values.js';

// Each reader answers undefined for a value that the event's field cannot hold, which then stays an attribute.

export function label(value: unknown): string | undefined {
  return typeof value === 'object' ? undefined : toText(value) || undefined;
}

export function identifier(value: unknown): string | undefined {
  const id = label(value);
  return id !== undefined && Buffer.byteLength(id) <= LIMITS.idBytes ? id : undefined;
}

function amount(value: unknown, max: number): number | undefined {
  const number =
    typeof value === 'string' && /^\d{1,20}(\.\d{1,30})?(e[+-]?\d+)?$/i.test(value) ? Number(value) : value;
  return typeof number === 'number' && number >= 0 && number <= max ? number : undefined;
}

function tokens(value: unknown): number | undefined {
  const count = amount(value, LIMITS.tokens);
  return Number.isInteger(count) ? count : undefined;
}

const dollars = (value: unknown): number | undefined => amount(value, LIMITS.costUsd);

/** A total that is smaller than its parts shows a sender that counts them apart, as Anthropic's API does. */
function including(reading: Reading, total: number | undefined, parts: number, flag: string): number | undefined {
  if (total === undefined || parts <= total || total + parts > LIMITS.tokens) return total;
  reading.keep(flag, true);
  return total + parts;
}

function costOfParts(reading: Reading): number | undefined {
  const input = reading.peek('input_cost', dollars);
  const output = reading.peek('output_cost', dollars);
  return input === undefined && output === undefined ? undefined : dollars((input ?? 0) + (output ?? 0));
}

export function readUsage(event: EventDraft, reading: Reading): void {
  event.cache_read_tokens = reading.take('cache_read_tokens', tokens);
  event.cache_write_tokens = reading.take('cache_write_tokens', tokens);
  event.reasoning_tokens = reading.take('reasoning_tokens', tokens);
  const cached = (event.cache_read_tokens ?? 0) + (event.cache_write_tokens ?? 0);
  event.input_tokens = including(reading, reading.take('input_tokens', tokens), cached, 'otel.cache_added_to_input');
  const output = reading.take('output_tokens', tokens);
  event.output_tokens = including(reading, output, event.reasoning_tokens ?? 0, 'otel.reasoning_added_to_output');
  event.cost_usd = reading.take('cost_usd', dollars) ?? costOfParts(reading);
}

function parameters(value: unknown): Record<string, unknown> | undefined {
  const parsed = structured(value);
  return isFields(parsed) ? parsed : undefined;
}

/** Who was called and how, and the reserved attributes that the conventions have their own names for. */
export function readCall(event: EventDraft, reading: Reading): void {
  const given = reading.take('parameters', parameters);
  if (given) for (const [key, value] of Object.entries(given)) reading.keep(`param.${key}`, value ?? 'null');

  event.provider = reading.take('provider', label);
  const requested = reading.take('model_requested', label) ?? label(given?.model);
  const served = reading.take('model_served', label);
  const model = requested && served ? undefined : reading.take('model', label);
  event.model_requested = requested ?? model;
  event.model_served = served ?? model;

  const reason = reading.take('finish_reason', finishReason);
  if (reason) reading.keep('finish_reason', reason);
  const call = reading.take('tool_call_id', label);
  if (call) reading.keep('tool_call_id', call);
  for (const key of LABELS) {
    const value = reading.peek(key, label);
    if (value) reading.keep(key, value);
  }
}

/** Fills in an `annotation` from a `gen_ai.evaluation.result`. */
export function readEvaluation(event: EventDraft, reading: Reading): void {
  event.event_type = 'annotation';
  event.name = reading.take('score_name', label);
  event.output = reading.take('explanation', label);
  const score = reading.take('score', label);
  if (score !== undefined) reading.keep('score', score);
}
