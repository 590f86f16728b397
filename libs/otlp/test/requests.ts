import { randomBytes } from 'node:crypto';
import protobuf from 'protobufjs';

// Builds OTLP requests as JSON, and writes them as protobuf without the definitions under test.

export const newTraceId = () => randomBytes(16).toString('hex');
export const spanId = (n: number) => (0xab00000000 + n).toString(16).padStart(16, '0');
export const START = 1_760_000_000_123_456_789n;
export const SECOND = 1_000_000_000n;

export function anyValue(value: any): any {
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  if (typeof value === 'bigint' || Number.isSafeInteger(value)) return { intValue: String(value) };
  if (typeof value === 'number') return { doubleValue: value };
  if (value === null) return {};
  if (Buffer.isBuffer(value)) return { bytesValue: value.toString('base64') };
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  return { kvlistValue: { values: keyValues(value) } };
}

export const keyValues = (attributes: object = {}) =>
  Object.entries(attributes).map(([key, value]) => ({ key, value: anyValue(value) }));

export const spanEvent = (name: string, attributes: object) => ({
  name,
  timeUnixNano: String(START),
  attributes: keyValues(attributes),
});

export function span(traceId: string, id: number, parent: number | null, attributes: object = {}, more: object = {}) {
  return {
    traceId,
    spanId: spanId(id),
    ...(parent === null ? {} : { parentSpanId: spanId(parent) }),
    name: `span ${id}`,
    startTimeUnixNano: String(START),
    endTimeUnixNano: String(START + SECOND),
    attributes: keyValues(attributes),
    ...more,
  };
}

export function logRecord(traceId: string, id: number | null, eventName: string, body?: unknown, attributes = {}) {
  return {
    traceId,
    ...(id === null ? {} : { spanId: spanId(id) }),
    eventName,
    timeUnixNano: String(START),
    ...(body === undefined ? {} : { body: anyValue(body) }),
    attributes: keyValues(attributes),
  };
}

export const traces = (spans: unknown[], resource: object = {}, scope: object = {}) => ({
  resourceSpans: [{ resource: { attributes: keyValues(resource) }, scopeSpans: [{ scope, spans }] }],
});

export const logs = (logRecords: unknown[]) => ({ resourceLogs: [{ scopeLogs: [{ logRecords }] }] });

export const chat = (input?: unknown, output?: unknown, more: object = {}) => ({
  'gen_ai.operation.name': 'chat',
  ...(input === undefined ? {} : { 'gen_ai.usage.input_tokens': input }),
  ...(output === undefined ? {} : { 'gen_ai.usage.output_tokens': output }),
  ...more,
});

const LAYOUT: Record<string, Record<string, [number, string]>> = {
  request: { resourceSpans: [1, 'resources'], resourceLogs: [1, 'resources'] },
  resources: { resource: [1, 'resource'], scopeSpans: [2, 'scopes'], scopeLogs: [2, 'scopes'] },
  resource: { attributes: [1, 'pair'] },
  scopes: { scope: [1, 'scope'], spans: [2, 'span'], logRecords: [2, 'log'] },
  scope: { name: [1, 'string'], version: [2, 'string'], attributes: [3, 'pair'] },
  span: {
    traceId: [1, 'hex'],
    spanId: [2, 'hex'],
    parentSpanId: [4, 'hex'],
    name: [5, 'string'],
    kind: [6, 'int32'],
    startTimeUnixNano: [7, 'fixed64'],
    endTimeUnixNano: [8, 'fixed64'],
    attributes: [9, 'pair'],
    events: [11, 'event'],
    links: [13, 'link'],
    status: [15, 'status'],
    flags: [99, 'int32'],
  },
  event: { timeUnixNano: [1, 'fixed64'], name: [2, 'string'], attributes: [3, 'pair'] },
  link: { traceId: [1, 'hex'], spanId: [2, 'hex'], attributes: [4, 'pair'] },
  status: { message: [2, 'string'], code: [3, 'int32'] },
  log: {
    timeUnixNano: [1, 'fixed64'],
    body: [5, 'any'],
    attributes: [6, 'pair'],
    traceId: [9, 'hex'],
    spanId: [10, 'hex'],
    eventName: [12, 'string'],
  },
  pair: { key: [1, 'string'], value: [2, 'any'] },
  any: {
    stringValue: [1, 'string'],
    boolValue: [2, 'bool'],
    intValue: [3, 'int64'],
    doubleValue: [4, 'double'],
    arrayValue: [5, 'array'],
    kvlistValue: [6, 'pairs'],
    bytesValue: [7, 'base64'],
  },
  array: { values: [1, 'any'] },
  pairs: { values: [1, 'pair'] },
};
const WIRE_TYPES: Record<string, number> = { int32: 0, int64: 0, bool: 0, fixed64: 1, double: 1 };

export function toProtobuf(message: object, type = 'request'): Buffer {
  const writer: any = protobuf.Writer.create();
  for (const [name, values] of Object.entries(message)) {
    const [field, kind] = LAYOUT[type]![name]!;
    for (const value of [values].flat()) {
      writer.uint32(field * 8 + (WIRE_TYPES[kind] ?? 2));
      if (kind in WIRE_TYPES) writer[kind](value);
      else if (kind in LAYOUT) writer.bytes(toProtobuf(value, kind));
      else writer.bytes(Buffer.from(value, kind === 'string' ? 'utf8' : (kind as BufferEncoding)));
    }
  }
  return Buffer.from(writer.finish());
}
