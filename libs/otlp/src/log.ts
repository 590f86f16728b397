import type { EventDraft } from '#lib/events';
import { identifier, label, readCall, readEvaluation, readUsage } from './call.js';
import { readContent, Transcript } from './content.js';
import { CHOICE_EVENT, DETAILS_EVENT, EVALUATION_EVENT, EXCEPTION_EVENTS, MESSAGE_EVENTS } from './conventions.js';
import { InvalidOtlp } from './errors.js';
import { digest } from './origin.js';
import { Reading } from './reading.js';
import { timeOf } from './span.js';
import type { Span } from './span.js';
import { isFields, oddText, plain, plainAttributes, readId, structured, toText } from './values.js';
import type { Fields } from './values.js';

/** Reads the log records of one request. */
export class LogReader {
  /** How many records each span has had in each microsecond. */
  private readonly counts = new Map<string, number>();

  read(raw: Fields, sharedConversation: string | undefined): Span['step'] {
    const reading = new Reading();
    const { 'event.name': namedByAttribute, ...fields } = plainAttributes(raw.attributes);
    const name = label(raw.eventName) ?? label(namedByAttribute) ?? '';
    if (namedByAttribute != null && namedByAttribute !== name) reading.keep('event.name', namedByAttribute);
    const body = plain(raw.body);
    const span = readId(raw.spanId, 8);
    const trace = readId(raw.traceId, 16);
    if (span === undefined) reading.keep('otel.spanId', oddText(raw.spanId));
    if (trace === undefined) reading.keep('otel.traceId', oddText(raw.traceId));
    const timestamp = timeOf(raw, 'timeUnixNano', reading) || timeOf(raw, 'observedTimeUnixNano', reading) || undefined;
    const fingerprint = digest([span, timestamp, name, body, fields]);

    const event: Span['step'] = { event_id: '', session_id: '', event_type: 'log', timestamp, attributes: {} };
    event.name = label(name);
    event.parent_step_id = span;
    readBody(event, name, body, fields, reading);
    event.agent = reading.take('agent', label);
    event.context_trace_id = reading.take('conversation', identifier) ?? sharedConversation;

    const session = trace ?? event.context_trace_id ?? (name.startsWith('gen_ai.') ? fingerprint : undefined);
    if (!session) throw new InvalidOtlp('it has no trace id or conversation id, so it belongs to no session');
    event.session_id = session;
    event.event_id = `log-${this.position(`${session} ${span} ${timestamp}`)}-${fingerprint}`;

    if (name === EVALUATION_EVENT) {
      readEvaluation(event, reading);
      [event.step_id, event.parent_step_id] = [span, undefined];
    } else if (EXCEPTION_EVENTS.has(name) || reading.has('exception_type')) {
      event.event_type = 'error';
      event.error_type = reading.take('exception_type', label);
      event.error_message = reading.take('exception_message', label);
    } else if (name === DETAILS_EVENT && !span) {
      // With no span to report the call, this record does.
      event.event_type = 'llm.ended';
      event.error_type = reading.take('error_type', label);
      event.status = event.error_type ? 'error' : 'ok';
      readUsage(event, reading);
    }
    readCall(event, reading);
    if (raw.severityText) reading.keep('otel.severity_text', raw.severityText);
    if (raw.severityNumber) reading.keep('otel.severity_number', raw.severityNumber);
    if (Number(raw.droppedAttributesCount)) reading.keep('otel.dropped_attributes_count', raw.droppedAttributesCount);
    event.attributes = reading.rest();
    return event;
  }

  /** A prompt's messages are often logged in one instant. Their ids then keep them apart, and in order. */
  private position(instant: string): string {
    const count = this.counts.get(instant) ?? 0;
    this.counts.set(instant, count + 1);
    return String(count).padStart(6, '0');
  }
}

function readBody(event: EventDraft, name: string, body: unknown, fields: Fields, reading: Reading): void {
  const transcript = new Transcript();
  const isMessage = MESSAGE_EVENTS.has(name) || name === CHOICE_EVENT;
  if (isMessage && body == null) transcript.add(name, fields, reading);
  else for (const [key, value] of Object.entries(fields)) reading.add(key, value);
  if (isMessage && body != null) {
    const parsed = structured(body);
    const isWrapped = isFields(parsed) && (parsed === body || 'content' in parsed || 'message' in parsed);
    transcript.add(name, isWrapped ? parsed : { [name === CHOICE_EVENT ? 'message' : 'content']: body }, reading);
  }
  Object.assign(event, readContent(reading, transcript));
  if (isMessage || body == null) return;
  if (event.output === undefined && name !== EVALUATION_EVENT) event.output = toText(body);
  else reading.keep('otel.body', body);
}
