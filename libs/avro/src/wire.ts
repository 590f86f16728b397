// Confluent's wire format: a zero byte, the schema's id in four bytes, then Avro.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import avsc from 'avsc';
import { InvalidEvent } from '#lib/events';
import type { AuditEvent } from '#lib/events';
import { decodeSafely, safeType } from './types.js';

const HEADER_BYTES = 5;

/** Registries match schemas by their text, so producers that do not register their own find this one as it is in the file. */
export const EVENT_SCHEMA = readFileSync(
  createRequire(import.meta.url).resolve('#root/avro/audit-event.avsc'),
  'utf8',
).trim();

export function typeOf(schema: string): avsc.Type {
  return avsc.Type.forSchema(JSON.parse(schema), { typeHook: safeType });
}

const eventType = typeOf(EVENT_SCHEMA);
const scratch = Buffer.allocUnsafe(1 << 20);

export function encodeEvent(schemaId: number, event: AuditEvent): Buffer {
  let buffer = scratch;
  let end = eventType.encode(event, buffer, HEADER_BYTES);
  // A negative answer is the number of bytes that were lacking.
  if (end < 0) end = eventType.encode(event, (buffer = Buffer.allocUnsafe(scratch.length - end)), HEADER_BYTES);
  buffer[0] = 0;
  buffer.writeInt32BE(schemaId, 1);
  return buffer === scratch ? Buffer.from(buffer.subarray(0, end)) : buffer;
}

export function schemaIdOf(value: Buffer | null): number {
  if (value === null) throw new InvalidEvent('the record has no value');
  if (value.length < HEADER_BYTES || value[0] !== 0) {
    throw new InvalidEvent(
      "the record is not in Confluent's wire format: a zero byte and the schema id must come first",
    );
  }
  return value.readInt32BE(1);
}

/** The record as its writer's schema has it, ready for `readEvent`, which lets older and newer schemas just work. */
export function decodeRecord(writer: avsc.Type, value: Buffer): unknown {
  try {
    const record = decodeSafely(writer, value.subarray(HEADER_BYTES)) as Record<string, unknown> | null;
    for (const field of ['timestamp', 'started_at']) {
      if (typeof record?.[field] === 'number') record[field] = BigInt(record[field]);
    }
    return record;
  } catch (error) {
    throw new InvalidEvent(`the record does not match its Avro schema: ${(error as Error).message}`);
  }
}
