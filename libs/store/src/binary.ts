import { roomForText, viewOf, writeLong, writeText } from '#lib/events';
import type { ColumnType } from './table.js';
import { escapeText } from './text.js';

const POSTGRES_EPOCH = 946_684_800_000_000n;
const OIDS = {
  boolean: 16,
  bytea: 17,
  bigint: 20,
  integer: 23,
  text: 25,
  json: 114,
  float8: 701,
  timestamptz: 1184,
  uuid: 2950,
};
/** Room for a length and any value of fixed size. */
const FIXED_BYTES = 24;
const LARGEST_CHUNK = 1 << 19;

type ElementType = keyof typeof OIDS;

/** One dimension that starts at 1. PostgreSQL finds the nulls by itself. */
const arrayHeader = (type: ElementType, length: number): number[] => [1, 0, OIDS[type], length, 1];

/** A query parameter for `$n::type[]`. For long arrays this is much cheaper than pg's own text form. */
export function binaryArray(type: ColumnType, values: unknown[]): Buffer {
  const header = Buffer.allocUnsafe(20);
  arrayHeader(type as ElementType, values.length).forEach((word, at) => header.writeInt32BE(word, at * 4));
  const writer = new BinaryValues(header);
  for (const value of values) writer.value(type, value);
  return Buffer.concat(writer.chunks());
}

/** Values in PostgreSQL's binary form, each behind its length, as both COPY and arrays have them. */
export class BinaryValues {
  private readonly full: Buffer[] = [];
  private buffer = Buffer.allocUnsafe(1 << 11);
  private view = viewOf(this.buffer);
  private end: number;

  constructor(header: Buffer) {
    this.end = header.copy(this.buffer);
  }

  short(value: number): void {
    this.reserve(2);
    this.view.setInt16(this.end, value);
    this.end += 2;
  }

  value(type: ColumnType, value: unknown): void {
    this.reserve(FIXED_BYTES);
    const length = value === null ? -1 : this.write(type, value as never);
    this.view.setInt32(this.end, length);
    this.end += length < 0 ? 4 : 4 + length;
  }

  chunks(): Buffer[] {
    return [...this.full, this.buffer.subarray(0, this.end)];
  }

  /** Writes a value behind the room for its length, and returns that length. */
  private write(type: ColumnType, value: never): number {
    switch (type) {
      case 'text':
        return this.text(escapeText(value));
      case 'bigint':
        writeLong(this.view, value, this.end + 4);
        return 8;
      case 'integer':
        this.view.setInt32(this.end + 4, value);
        return 4;
      case 'timestamptz':
        writeLong(this.view, (value as bigint) - POSTGRES_EPOCH, this.end + 4);
        return 8;
      case 'boolean':
        this.buffer[this.end + 4] = value ? 1 : 0;
        return 1;
      case 'float8':
        this.view.setFloat64(this.end + 4, value);
        return 8;
      case 'bytea':
        return this.bytes(value);
      case 'uuid':
        return this.bytes(uuidBytes(value));
      case 'json':
        return this.text(JSON.stringify(value));
      case 'integer[]':
        return this.integers(value);
    }
  }

  private text(text: string): number {
    this.reserve(4 + roomForText(text));
    return writeText(this.buffer, text, this.end + 4);
  }

  private bytes(bytes: Buffer): number {
    this.reserve(4 + bytes.length);
    this.buffer.set(bytes, this.end + 4);
    return bytes.length;
  }

  private integers(values: number[]): number {
    const words = arrayHeader('integer', values.length);
    for (const value of values) words.push(4, value);
    this.reserve(4 + words.length * 4);
    words.forEach((word, index) => this.view.setInt32(this.end + 4 + index * 4, word));
    return words.length * 4;
  }

  /** A value is never split between chunks. */
  private reserve(bytes: number): void {
    if (this.end + bytes <= this.buffer.length) return;
    if (this.end > 0) this.full.push(this.buffer.subarray(0, this.end));
    this.buffer = Buffer.allocUnsafe(Math.max(bytes, Math.min(this.buffer.length * 4, LARGEST_CHUNK)));
    this.view = viewOf(this.buffer);
    this.end = 0;
  }
}

let lastUuid = { text: '', bytes: Buffer.alloc(0) };

/** All rows of a batch name the same segment. */
function uuidBytes(text: string): Buffer {
  if (text !== lastUuid.text) lastUuid = { text, bytes: Buffer.from(text.replaceAll('-', ''), 'hex') };
  return lastUuid.bytes;
}
