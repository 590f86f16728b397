import { sha256 } from './merkle.js';

const HEAD_BYTES = 5;
const USUAL_BYTES = 1 << 16;

/** Writes tagged fields: a tag byte, a 32-bit length, the value. Absent values are left out, so fields can be added. */
export class Fields {
  private buffer = Buffer.allocUnsafe(USUAL_BYTES);
  private end = 0;

  /** Begins anew, with these bytes in front. */
  start(prefix: Uint8Array): this {
    if (this.buffer.length > USUAL_BYTES * 16) this.buffer = Buffer.allocUnsafe(USUAL_BYTES);
    this.end = 0;
    this.reserve(prefix.length);
    this.buffer.set(prefix);
    this.end = prefix.length;
    return this;
  }

  text(tag: number, value: string | null): this {
    if (value === null) return this;
    this.reserve(value.length > USUAL_BYTES ? Buffer.byteLength(value) : value.length * 3);
    return this.close(tag, this.buffer.write(value, this.end + HEAD_BYTES));
  }

  bytes(tag: number, value: Uint8Array | null): this {
    if (value === null) return this;
    this.reserve(value.length);
    this.buffer.set(value, this.end + HEAD_BYTES);
    return this.close(tag, value.length);
  }

  integer(tag: number, value: number | bigint | null): this {
    if (value === null) return this;
    this.reserve(8);
    this.buffer.writeBigInt64BE(BigInt(value), this.end + HEAD_BYTES);
    return this.close(tag, 8);
  }

  float(tag: number, value: number | null): this {
    if (value === null) return this;
    this.reserve(8);
    this.buffer.writeDoubleBE(value, this.end + HEAD_BYTES);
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
    this.buffer.writeUInt32BE(length, this.end + 1);
    this.end += HEAD_BYTES + length;
    return this;
  }

  private reserve(bytes: number): void {
    const needed = this.end + HEAD_BYTES + bytes;
    if (needed > this.buffer.length) this.buffer = Buffer.concat([this.written()], needed * 2);
  }
}
