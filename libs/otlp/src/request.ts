import type { EventDraft } from '#lib/events';
import { InvalidOtlp, OtlpTooLarge } from './errors.js';
import { LogReader } from './log.js';
import { ATTRIBUTE_BYTES, Origin } from './origin.js';
import { repeated, startRequest, unpack } from './protobuf.js';
import type { Signal } from './protobuf.js';
import { sessionEvents } from './session.js';
import { readSpan } from './span.js';
import { fieldsOf, isFields, listOf } from './values.js';
import type { Fields } from './values.js';

export interface OtlpEvents {
  events: EventDraft[];
  /** One reason for each span or log record that could not be read. */
  rejected: string[];
}

/** The JSON names of a request's three levels: resources, scopes and records. Older names and Tempo's follow. */
const LEVELS = {
  traces: [['resourceSpans', 'batches'], ['scopeSpans', 'instrumentationLibrarySpans'], ['spans']],
  logs: [['resourceLogs'], ['scopeLogs', 'instrumentationLibraryLogs'], ['logRecords']],
} as const;

const EVENT_BYTES = 1024;
const MAX_UNPACKED_BYTES = 256 * 1024 * 1024;

/** The items one level down. In protobuf they are field 1 of the request, and field 2 below that. */
function children(parent: unknown, signal: Signal, level: 0 | 1 | 2): Iterable<unknown> {
  if (Buffer.isBuffer(parent)) return repeated(parent, level === 0 ? 1 : 2);
  const fields = fieldsOf(parent, level === 0 ? 'the request' : `each of ${LEVELS[signal][level - 1]![0]}`);
  return LEVELS[signal][level].flatMap((name) => listOf(fields[name], name, Infinity));
}

class RequestReader implements OtlpEvents {
  readonly events: EventDraft[] = [];
  readonly rejected: string[] = [];
  private readonly logs = new LogReader();
  private records = 0;
  private bytes = 0;

  read(request: unknown, signal: Signal): void {
    for (const resourceGroup of children(request, signal, 0)) {
      const header = fieldsOf(unpack('ResourceGroup', resourceGroup), 'a group of resources');
      const resource = this.origin('resource', header.resource);
      for (const scopeGroup of children(resourceGroup, signal, 1)) {
        const { scope, instrumentationLibrary } = fieldsOf(unpack('ScopeGroup', scopeGroup), 'a group of scopes');
        const origins = [this.origin('scope', scope ?? instrumentationLibrary), resource];
        for (const record of children(scopeGroup, signal, 2)) this.record(record, signal, origins);
      }
    }
  }

  private origin(kind: 'resource' | 'scope', fields: unknown): Origin {
    const origin = new Origin(kind, fieldsOf(fields, `a ${kind}`));
    this.spend(EVENT_BYTES / 4);
    return origin;
  }

  private record(record: unknown, signal: Signal, origins: Origin[]): void {
    this.records++;
    try {
      const conversation = origins[0]!.conversation ?? origins[1]!.conversation;
      if (signal === 'logs') {
        this.addShared(this.logs.read(fieldsOf(unpack('LogRecord', record), 'it'), conversation), origins);
        return;
      }
      const { step, isRoot, annotations } = readSpan(fieldsOf(unpack('Span', record), 'it'));
      step.context_trace_id ??= conversation;
      this.addShared(step, origins);
      for (const event of annotations) this.add(event, 0);
      if (isRoot) for (const event of sessionEvents(step)) this.add(event, 0);
    } catch (error) {
      // Only JSON that breaks the protocol, and is nested thousands deep, overflows the stack.
      if (!(error instanceof InvalidOtlp || error instanceof RangeError)) throw error;
      const reason = error instanceof RangeError ? 'it is nested too deeply' : (error as Error).message;
      this.rejected.push(`${signal === 'logs' ? 'log record' : 'span'} ${this.records}: ${reason}`);
      this.spend(EVENT_BYTES);
    }
  }

  private addShared(event: EventDraft & { attributes: Record<string, string> }, origins: Origin[]): void {
    let copied = 0;
    for (const origin of origins) {
      origin.copyOnto(event.attributes);
      copied += origin.copiedBytes;
      const holder = origin.eventFor(event.session_id);
      if (holder) this.add(holder, origin.bytes);
    }
    this.add(event, copied);
  }

  private add(event: EventDraft, copiedBytes: number): void {
    const items = Object.keys(event.attributes ?? {}).length + (event.messages?.length ?? 0);
    this.spend(EVENT_BYTES + items * ATTRIBUTE_BYTES + copiedBytes);
    this.events.push(event);
  }

  /** A small request can ask for a great deal: tiny spans under one resource, say. */
  private spend(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes <= MAX_UNPACKED_BYTES) return;
    throw new OtlpTooLarge(
      'The request unpacks to more than the limit of 256 MiB, with its resources copied onto its records; send smaller batches',
    );
  }
}

/** Generic protobuf tools may write the definitions' own field names. No key of the protocol is the sender's text. */
function camelCased(value: unknown, levels = 400): unknown {
  if (typeof value !== 'object' || value === null || levels === 0) return value;
  if (Array.isArray(value)) return value.map((item) => camelCased(item, levels - 1));
  const camel = (key: string): string => key.replace(/_([a-z])/g, (_match, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [camel(key), camelCased(item, levels - 1)]));
}

function unwrapped(parsed: unknown): Fields {
  if (!isFields(parsed)) throw new InvalidOtlp('the request must be a JSON object');
  const request = isFields(parsed.trace) ? parsed.trace : parsed;
  return 'resource_spans' in request || 'resource_logs' in request ? (camelCased(request) as Fields) : request;
}

/**
 * The events of one export request: protobuf bytes, or JSON that `parseJson` has read. JSON names its own signal.
 * Throws `InvalidOtlp` or `OtlpTooLarge` if nothing of the request can be used.
 */
export function eventsFromOtlp(request: unknown, signal: Signal): OtlpEvents {
  startRequest();
  const reader = new RequestReader();
  if (Buffer.isBuffer(request)) reader.read(request, signal);
  else {
    const fields = unwrapped(request);
    reader.read(fields, 'traces');
    reader.read(fields, 'logs');
  }
  return { events: reader.events, rejected: reader.rejected };
}

/** The events of one export request from a file, traces or logs. A request of no use is one more rejection. */
export function eventsFromOtlpJson(parsed: unknown): OtlpEvents {
  try {
    const request = unwrapped(parsed);
    const names = [...LEVELS.traces[0], ...LEVELS.logs[0]];
    if (Object.keys(request).length > 0 && !names.some((name) => name in request)) {
      throw new InvalidOtlp(`the request has none of ${names.join(', ')}`);
    }
    return eventsFromOtlp(request, 'traces');
  } catch (error) {
    if (error instanceof InvalidOtlp || error instanceof OtlpTooLarge) return { events: [], rejected: [error.message] };
    throw error;
  }
}
