import { formatTime } from '#lib/events';
import type { EventDraft, Micros } from '#lib/events';
import { identifier, label, readCall, readEvaluation, readUsage } from './call.js';
import { readContent, readToolContent, Transcript } from './content.js';
import { CONTENT_EVENTS, EVALUATION_EVENT, EXCEPTION_EVENTS, FAILURES } from './conventions.js';
import type { Role } from './conventions.js';
import { InvalidOtlp } from './errors.js';
import { Reading } from './reading.js';
import { eachAttribute, fieldsOf, listOf, oddText, plainAttributes, readId, readTime, toText } from './values.js';
import type { Fields } from './values.js';

export interface Span {
  step: EventDraft & { attributes: Record<string, string> };
  isRoot: boolean;
  annotations: EventDraft[];
}

const TYPES: Record<Role, string> = {
  llm: 'llm.ended',
  tool: 'tool.ended',
  agent: 'task.ended',
  workflow: 'task.ended',
  chain: 'step.ended',
  step: 'step.ended',
};
/** The kinds besides the default, `internal`, by number and by name. */
const SPAN_KINDS = new Map<unknown, string>(
  ['server', 'client', 'producer', 'consumer'].flatMap((kind, index) => [
    [index + 2, kind],
    [`SPAN_KIND_${kind.toUpperCase()}`, kind],
  ]),
);
const ERROR_CODES = new Set<unknown>([2, '2', 'STATUS_CODE_ERROR']);
const OK_CODES = new Set<unknown>([1, '1', 'STATUS_CODE_OK']);

export function timeOf(record: Fields, field: string, reading: Reading): Micros | undefined {
  const time = readTime(record[field]);
  if (time === undefined) reading.keep(`otel.${field}`, oddText(record[field]));
  return time;
}

function roleOf(reading: Reading, isRoot: boolean): Role {
  if (reading.role) return reading.role === 'chain' && isRoot ? 'workflow' : reading.role;
  if (reading.has('tool')) return 'tool';
  return reading.has('model_requested') || reading.has('model_served') || reading.has('model') ? 'llm' : 'step';
}

function keepAll(reading: Reading, prefix: string, fields: Fields): void {
  for (const [key, value] of Object.entries(fields)) reading.keep(`${prefix}.attributes.${key}`, value);
}

function annotation(step: EventDraft, index: number, fields: Fields, time: Micros | undefined): EventDraft {
  const { session_id, step_id } = step;
  const event: EventDraft = { event_id: `${step_id}/${index}`, session_id, event_type: '', timestamp: time, step_id };
  const reading = new Reading();
  for (const [key, value] of Object.entries(fields)) reading.add(key, value);
  readEvaluation(event, reading);
  event.attributes = reading.rest();
  return event;
}

/** Sorts a span's events into messages, annotations and attributes. Returns the last exception. */
function readEvents(events: unknown[], span: Span, reading: Reading, transcript: Transcript): Fields | undefined {
  let exception: Fields | undefined;
  events.forEach((item, index) => {
    const event = fieldsOf(item, 'a span event');
    const name = toText(event.name);
    const fields = plainAttributes(event.attributes);
    const time = readTime(event.timeUnixNano) || undefined;
    if (transcript.add(name, fields, reading)) return;
    if (CONTENT_EVENTS.has(name)) for (const [key, value] of Object.entries(fields)) reading.add(key, value);
    else if (name === EVALUATION_EVENT) span.annotations.push(annotation(span.step, index, fields, time));
    else {
      if (EXCEPTION_EVENTS.has(name)) exception = fields;
      reading.keep(`otel.events.${index}.name`, name);
      if (time) reading.keep(`otel.events.${index}.time`, formatTime(time));
      keepAll(reading, `otel.events.${index}`, fields);
    }
  });
  return exception;
}

function readLinks(links: unknown[], step: EventDraft, reading: Reading): void {
  links.forEach((item, index) => {
    const link = fieldsOf(item, 'a link');
    const session = readId(link.traceId, 16);
    const cause = readId(link.spanId, 8);
    if (session && cause) {
      const session_id = session === step.session_id ? undefined : session;
      (step.causes ??= []).push({ kind: 'triggered_by', step_id: cause, session_id });
    }
    const prefix = `otel.links.${index}`;
    reading.keep(`${prefix}.trace_id`, session ?? oddText(link.traceId));
    reading.keep(`${prefix}.span_id`, cause ?? oddText(link.spanId));
    if (link.traceState) reading.keep(`${prefix}.trace_state`, link.traceState);
    keepAll(reading, prefix, plainAttributes(link.attributes));
  });
}

/** An exception alone is no failure: it may have been handled. */
function readOutcome(step: EventDraft, status: Fields, reading: Reading, exception: Fields | undefined): void {
  const reported = reading.peek('error_type', label) !== undefined || FAILURES.has(reading.peek('outcome', toText)!);
  if (!ERROR_CODES.has(status.code) && (OK_CODES.has(status.code) || !reported)) {
    if (status.message) reading.keep('otel.status_message', status.message);
    return;
  }
  step.status = 'error';
  step.error_type =
    reading.take('error_type', label) ?? reading.take('exception_type', label) ?? label(exception?.['exception.type']);
  step.error_message =
    label(status.message) ?? reading.take('exception_message', label) ?? label(exception?.['exception.message']);
}

function readNames(step: EventDraft, name: string, role: Role, reading: Reading): void {
  step.agent = reading.take('agent', label);
  if (role === 'agent' && !reading.has('model_requested')) step.agent ??= reading.peek('entity', label) ?? label(name);
  step.name = (role === 'tool' && (reading.take('tool', label) ?? reading.peek('entity', label))) || label(name);
  if (name && step.name !== name) reading.keep('otel.span_name', name);
}

/** A finished span as one `*.ended` event, whose id is the span's. */
export function readSpan(raw: Fields): Span {
  const session = readId(raw.traceId, 16);
  const id = readId(raw.spanId, 8);
  if (!session) throw new InvalidOtlp('its trace id must be 16 bytes, not all zero');
  if (!id) throw new InvalidOtlp('its span id must be 8 bytes, not all zero');

  const reading = new Reading();
  eachAttribute(raw.attributes, reading.add);
  const parent = readId(raw.parentSpanId, 8);
  if (parent === undefined) reading.keep('otel.parentSpanId', oddText(raw.parentSpanId));
  const role = (reading.role = roleOf(reading, parent === null));
  const end = timeOf(raw, 'endTimeUnixNano', reading) || undefined;
  const start = timeOf(raw, 'startTimeUnixNano', reading);
  const step: Span['step'] = {
    event_id: id,
    session_id: session,
    event_type: TYPES[role],
    timestamp: end,
    // A start of zero beside a real end is a broken clock, which the server flags.
    started_at: start || end ? start : undefined,
    step_id: id,
    parent_step_id: parent,
    status: 'ok',
    attributes: {},
  };
  const span: Span = { step, isRoot: parent === null, annotations: [] };

  const transcript = new Transcript();
  const exception = readEvents(listOf(raw.events, 'events'), span, reading, transcript);
  readLinks(listOf(raw.links, 'links'), step, reading);
  readOutcome(step, fieldsOf(raw.status, 'status'), reading, exception);
  readNames(step, toText(raw.name), role, reading);
  Object.assign(step, (role === 'tool' ? readToolContent : readContent)(reading, transcript));
  readCall(step, reading);
  readUsage(step, reading);
  step.context_trace_id = reading.take('conversation', identifier);

  if (SPAN_KINDS.has(raw.kind)) reading.keep('otel.span_kind', SPAN_KINDS.get(raw.kind));
  if (raw.traceState) reading.keep('otel.trace_state', raw.traceState);
  if (Number(raw.droppedAttributesCount)) reading.keep('otel.dropped_attributes_count', raw.droppedAttributesCount);
  if (Number(raw.droppedEventsCount)) reading.keep('otel.dropped_events_count', raw.droppedEventsCount);
  if (Number(raw.droppedLinksCount)) reading.keep('otel.dropped_links_count', raw.droppedLinksCount);
  step.attributes = reading.rest();
  return span;
}
