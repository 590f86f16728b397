import { roomForText, viewOf, writeLong, writeText } from '#lib/events';
import { sha256 } from './merkle.js';

const HEAD_BYTES = 5;
const USUAL_BYTES = 1 << 16;

/** Within a list an absent value would let one entry run into the next. */
export function present<T>(value: T): T {
  if (value === null) throw new TypeError('A required field is null');
  return value;
}

/**
 * Writes tagged fields: a tag byte, a 32-bit length, the value. Absent values are left out, so fields can be added.
 * Types are checked because JSON columns can hold anything, and "4" must not hash as 4 does.
 */
export class Fields {
  private buffer: Buffer = Buffer.allocUnsafe(USUAL_BYTES);
  private view = viewOf(this.buffer);
  private end = 0;

  /** Begins anew, with these bytes in front. */
  start(prefix: Uint8Array): this {
    if (this.buffer.length > USUAL_BYTES * 16) this.use(Buffer.allocUnsafe(USUAL_BYTES));
    this.end = 0;
    this.reserve(prefix.length);
    this.buffer.set(prefix);
    this.end = prefix.length;
    return this;
  }

  text(tag: number, value: string | null): this {
    if (value === null) return this;
    if (typeof value !== 'string') throw new TypeError('A text field must be a string');
    this.reserve(roomForText(value));
    return this.close(tag, writeText(this.buffer, value, this.end + HEAD_BYTES));
  }

  bytes(tag: number, value: Uint8Array | null): this {
    if (value === null) return this;
    this.reserve(value.length);
    this.buffer.set(value, this.end + HEAD_BYTES);
    return this.close(tag, value.length);
  }

  integer(tag: number, value: number | bigint | null): this {
    if (value === null) return this;
    if (typeof value !== 'bigint' && !Number.isSafeInteger(value)) throw new TypeError('An integer field must be one');
    this.reserve(8);
    writeLong(this.view, value, this.end + HEAD_BYTES);
    return this.close(tag, 8);
  }

  float(tag: number, value: number | null): this {
    if (value === null) return this;
    this.reserve(8);
    this.view.setFloat64(this.end + HEAD_BYTES, value);
    return this.close(tag, 8);
  }

  /** Valid until the next `start`. */
  written(): Buffer {
    return this.buffer.subarray(0, this.end);
  }

  hash(): Buffer {
    return sha256(this.written());
  }

  private close(tag: number, length: number): this {
    this.buffer[this.end] = tag;
    this.view.setUint32(this.end + 1, length);
    this.end += HEAD_BYTES + length;
    return this;
  }

  private reserve(bytes: number): void {
    const needed = this.end + HEAD_BYTES + bytes;
    if (needed > this.buffer.length) this.use(Buffer.concat([this.written()], needed * 2));
  }

  private use(buffer: Buffer): void {
    this.buffer = buffer;
    this.view = viewOf(buffer);
  }
}
