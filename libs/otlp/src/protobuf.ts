import protobuf from 'protobufjs';
import { InvalidOtlp, OtlpTooLarge } from './errors.js';

export type Signal = 'traces' | 'logs';

// The fields of OTLP that are read or written here, under their JSON names, so that one reader serves both encodings.
// proto2 has the same wire form as proto3, and lets text with broken UTF-8 through. Nested values stay bytes until
// they are read, which bounds the decoder's recursion.
const DEFINITIONS = `
  syntax = "proto2";
  message AnyValue {
    optional string stringValue = 1;
    optional bool boolValue = 2;
    optional int64 intValue = 3;
    optional double doubleValue = 4;
    optional bytes arrayValue = 5;
    optional bytes kvlistValue = 6;
    optional bytes bytesValue = 7;
  }
  message KeyValue { optional string key = 1; optional AnyValue value = 2; }
  message ArrayValue { repeated AnyValue values = 1; }
  message KeyValueList { repeated KeyValue values = 1; }

  message Resource { repeated KeyValue attributes = 1; }
  message ResourceGroup { optional Resource resource = 1; }
  message Scope { optional string name = 1; optional string version = 2; repeated KeyValue attributes = 3; }
  message ScopeGroup { optional Scope scope = 1; }

  message SpanEvent { optional fixed64 timeUnixNano = 1; optional string name = 2; repeated KeyValue attributes = 3; }
  message Link {
    optional bytes traceId = 1;
    optional bytes spanId = 2;
    optional string traceState = 3;
    repeated KeyValue attributes = 4;
  }
  message SpanStatus { optional string message = 2; optional int32 code = 3; }
  message Span {
    optional bytes traceId = 1;
    optional bytes spanId = 2;
    optional string traceState = 3;
    optional bytes parentSpanId = 4;
    optional string name = 5;
    optional int32 kind = 6;
    optional fixed64 startTimeUnixNano = 7;
    optional fixed64 endTimeUnixNano = 8;
    repeated KeyValue attributes = 9;
    optional uint32 droppedAttributesCount = 10;
    repeated SpanEvent events = 11;
    optional uint32 droppedEventsCount = 12;
    repeated Link links = 13;
    optional uint32 droppedLinksCount = 14;
    optional SpanStatus status = 15;
  }
  message LogRecord {
    optional fixed64 timeUnixNano = 1;
    optional int32 severityNumber = 2;
    optional string severityText = 3;
    optional AnyValue body = 5;
    repeated KeyValue attributes = 6;
    optional uint32 droppedAttributesCount = 7;
    optional bytes traceId = 9;
    optional bytes spanId = 10;
    optional fixed64 observedTimeUnixNano = 11;
    optional string eventName = 12;
  }

  message PartialSuccess { optional int64 rejected = 1; optional string errorMessage = 2; }
  message ExportResponse { optional PartialSuccess partialSuccess = 1; }
  message RpcStatus { optional int32 code = 1; optional string message = 2; }
`;

const { root } = protobuf.parse(DEFINITIONS);
const NAMES = [
  'ArrayValue',
  'KeyValueList',
  'ResourceGroup',
  'ScopeGroup',
  'Span',
  'LogRecord',
  'ExportResponse',
  'RpcStatus',
] as const;
type MessageName = (typeof NAMES)[number];
const TYPES = Object.fromEntries(NAMES.map((name) => [name, root.lookupType(name)])) as Record<
  MessageName,
  protobuf.Type
>;

/** Two bytes make an object, so a message's size alone does not bound the memory that it takes. */
const MAX_FIELDS = 1_000_000;
const MAX_REQUEST_FIELDS = 10_000_000;

/** Fields decoded for the request in hand, which is read without a pause. */
let requestFields = 0;

export function startRequest(): void {
  requestFields = 0;
}

const LONGEST_REUSED = 80;
const RECENT = new Array<string>(4096).fill('');

class BoundedReader extends protobuf.BufferReader {
  private fields = 0;

  override tag(): number {
    if (++this.fields > MAX_FIELDS) throw new InvalidOtlp('it has more than the limit of a million fields');
    if (++requestFields > MAX_REQUEST_FIELDS) {
      throw new OtlpTooLarge('The request has more than the limit of ten million fields; send smaller batches');
    }
    return super.tag();
  }

  /** Most strings are the same few keys. Reusing one saves decoding it, and hashing it at each look-up. */
  override string(): string {
    const { buf, pos } = this;
    const length = buf[pos]!;
    if (!(length <= LONGEST_REUSED && pos + length < this.len)) return super.string();
    const slot = (length * 127 + buf[pos + length]! * 31 + buf[pos + ((length + 1) >> 1)]!) % RECENT.length;
    const recent = RECENT[slot]!;
    let same = recent.length === length;
    for (let at = 0; same && at < length; at++) {
      const byte = buf[pos + 1 + at]!;
      same = byte < 0x80 && byte === recent.charCodeAt(at);
    }
    if (!same) return (RECENT[slot] = super.string());
    this.pos += 1 + length;
    return recent;
  }
}

function undecodable(error: unknown): Error {
  if (error instanceof InvalidOtlp || error instanceof OtlpTooLarge) return error;
  return new InvalidOtlp(`it is not OTLP protobuf: ${(error as Error).message}`);
}

/** Decodes a message that came as protobuf. One that came as JSON has that shape already. */
export function unpack(name: MessageName, message: unknown): unknown {
  if (!Buffer.isBuffer(message)) return message;
  try {
    const reader = new BoundedReader(message);
    reader.discardUnknown = true;
    return TYPES[name].decode(reader);
  } catch (error) {
    throw undecodable(error);
  }
}

const LENGTH_DELIMITED = 2;

/** The messages in a repeated field, still encoded and one at a time, so that a request is never decoded whole. */
export function* repeated(message: Buffer, field: number): Generator<Uint8Array> {
  const reader = protobuf.Reader.create(message);
  try {
    while (reader.pos < reader.len) {
      const tag = reader.tag();
      if (tag === field * 8 + LENGTH_DELIMITED) yield reader.bytes();
      else reader.skipType(tag & 7, 0, tag >>> 3);
    }
  } catch (error) {
    throw undecodable(error);
  }
}

export function pack(name: MessageName, message: object): Buffer {
  return Buffer.from(TYPES[name].encode(message).finish());
}
