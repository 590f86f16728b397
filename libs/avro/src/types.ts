// avsc trusts its input and knows no 64-bit numbers. These replace the types in which that matters.
import avsc from 'avsc';
import { emptyMap, InvalidEvent, LIMITS } from '#lib/events';

interface Tap {
  buf: Buffer;
  pos: number;
  readLong(): number;
  skipLong(): void;
  readString(): string;
}

interface Readable {
  _read(tap: Tap): unknown;
}

type Base = new (schema?: unknown, options?: unknown) => avsc.Type & Record<'itemsType' | 'valuesType', Readable>;
const { ArrayType, LongType, MapType } = avsc.types as unknown as Record<string, Base> &
  Record<'ArrayType' | 'LongType' | 'MapType', Base>;

/** Entries that the record in hand may still claim. An array of nulls takes no bytes, so bytes alone bound nothing. */
let entriesLeft = 0;

function readBlocks(tap: Tap, readEntry: () => void): void {
  for (let count = tap.readLong(); count !== 0 && tap.pos <= tap.buf.length; count = tap.readLong()) {
    if (count < 0) tap.skipLong();
    entriesLeft -= Math.abs(count);
    if (!(entriesLeft >= 0)) throw new InvalidEvent('a list or map claims more entries than the record can hold');
    for (let left = Math.abs(count); left > 0; left--) readEntry();
  }
}

class BoundedArray extends ArrayType {
  _read(tap: Tap): unknown[] {
    const items: unknown[] = [];
    readBlocks(tap, () => items.push(this.itemsType._read(tap)));
    return items;
  }
}

class BoundedMap extends MapType {
  _read(tap: Tap): Record<string, unknown> {
    const map = emptyMap<unknown>();
    readBlocks(tap, () => (map[tap.readString()] = this.valuesType._read(tap)));
    return map;
  }
}

const HIGH_WEIGHTS = [0, 1, 2, 3, 4, 5].map((at) => 128 ** at);

/** Reads a number where that is exact and a bigint where it is not, and writes either. */
class WideLong extends LongType {
  _read(tap: Tap): number | bigint {
    let low = 0;
    let high = 0;
    for (let at = 0, byte = 0x80; byte & 0x80; at++) {
      if (at === 10) throw new InvalidEvent('a number is longer than 64 bits');
      byte = tap.buf[tap.pos++] ?? 0;
      if (at < 4) low |= (byte & 0x7f) << (7 * at);
      else high += (byte & 0x7f) * HIGH_WEIGHTS[at - 4]!;
    }
    if (high < 2 ** 25) {
      const size = high * 2 ** 27 + (low >>> 1);
      return low & 1 ? -size - 1 : size;
    }
    const size = (BigInt(high) << 27n) + BigInt(low >>> 1);
    return low & 1 ? -size - 1n : size;
  }

  _write(tap: Tap, value: number | bigint): void {
    const zigzag = (BigInt(value) << 1n) ^ (BigInt(value) >> 63n);
    let low = Number(zigzag & 0xfffffffn);
    let high = Number(zigzag >> 28n);
    for (let at = 0; ; at++) {
      const bits = at < 4 ? low & 0x7f : high % 128;
      if (at < 4) low >>>= 7;
      else high = Math.floor(high / 128);
      const more = low > 0 || high > 0;
      tap.buf[tap.pos++] = more ? bits | 0x80 : bits;
      if (!more) return;
    }
  }

  _check(value: unknown): boolean {
    return typeof value === 'bigint' || Number.isSafeInteger(value);
  }
}
// An abstract type is chosen from a union by `_check`, where avsc would otherwise look at `typeof`.
Object.assign(WideLong.prototype, { typeName: 'abstract:long', _concreteTypeName: 'long' });

class MillisAsMicros extends WideLong {
  override _read(tap: Tap): bigint {
    return BigInt(super._read(tap)) * 1000n;
  }
}

class NanosAsMicros extends WideLong {
  override _read(tap: Tap): bigint {
    return BigInt(super._read(tap)) / 1000n;
  }
}

/** avsc's `typeHook`. */
export function safeType(schema: avsc.Schema, options: unknown): avsc.Type | undefined {
  const { type, logicalType } = schema as { type?: unknown; logicalType?: string };
  if (type === 'array') return new BoundedArray(schema, options);
  if (type === 'map') return new BoundedMap(schema, options);
  if (type !== 'long') return undefined;
  if (logicalType === 'timestamp-millis') return new MillisAsMicros();
  return logicalType === 'timestamp-nanos' ? new NanosAsMicros() : new WideLong();
}

/** Decodes with a type that was built with `safeType`, in time and memory bounded by the input. */
export function decodeSafely(type: avsc.Type, bytes: Buffer): unknown {
  entriesLeft = Math.min(bytes.length, 4 * LIMITS.entries);
  return type.fromBuffer(bytes);
}
