import { EARLIEST, LATEST, LIMITS, parseJson, stringifyJson } from '#lib/events';
import type { Micros } from '#lib/events';
import { InvalidOtlp } from './errors.js';
import { unpack } from './protobuf.js';

export type Fields = Record<string, unknown>;

const MAX_DEPTH = 64;
const TOO_DEEP = `[cut: nested deeper than ${MAX_DEPTH} levels]`;
const NO_FIELDS: Fields = Object.freeze({});

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** An optional message of the protocol. */
export function fieldsOf(value: unknown, what: string): Fields {
  if (value == null) return NO_FIELDS;
  if (!isFields(value)) throw new InvalidOtlp(`${what} must be an object`);
  return value;
}

/** An optional repeated field of the protocol. */
export function listOf(value: unknown, what: string, most: number = LIMITS.entries): unknown[] {
  if (value == null) return [];
  if (!Array.isArray(value)) throw new InvalidOtlp(`${what} must be a list`);
  if (value.length > most) throw new InvalidOtlp(`there are more ${what} than the limit of ${most}`);
  return value;
}

export function toText(value: unknown): string {
  if (typeof value === 'string') return value;
  if (value == null) return '';
  return typeof value === 'object' ? stringifyJson(value) : String(value);
}

/** The list or object that a value is, or holds as JSON text; otherwise the value itself. */
export function structured(value: unknown): unknown {
  if (typeof value !== 'string' || !/^\s*[[{]/.test(value)) return value;
  try {
    const parsed = parseJson(value);
    return isShallow(parsed, MAX_DEPTH) ? parsed : value;
  } catch {
    return value;
  }
}

function isShallow(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return true;
  if (levels === 0) return false;
  for (const key in value) if (!isShallow((value as Fields)[key], levels - 1)) return false;
  return true;
}

/** A 64-bit integer: digits or a number in JSON, two halves from protobufjs. */
function integer(value: unknown): bigint | undefined {
  if (typeof value === 'string') return /^-?\d{1,30}$/.test(value) ? BigInt(value) : undefined;
  if (typeof value === 'bigint' || Number.isInteger(value)) return BigInt(value as bigint | number);
  if (!isFields(value) || !Number.isInteger(value.low) || !Number.isInteger(value.high)) return undefined;
  const high = value.high as number;
  return (BigInt(value.unsigned ? high >>> 0 : high) << 32n) + BigInt((value.low as number) >>> 0);
}

function intValue(value: unknown): unknown {
  if (isFields(value) && value.high === 0) return (value.low as number) >>> 0;
  const exact = integer(value);
  if (exact === undefined) return value;
  return Number.isSafeInteger(Number(exact)) ? Number(exact) : exact;
}

/** An `AnyValue` as plain data. Bytes become base64, and a value that breaks the protocol is kept as it came. */
export function plain(any: unknown, depth = 0): unknown {
  if (!isFields(any)) return any ?? null;
  // protobufjs puts defaults on the prototype, so only a field's being own shows that it was sent.
  const field = Object.keys(any).find((key) => key.endsWith('Value') && any[key] != null);
  if (field === undefined) return Object.keys(any).length > 0 ? any : null;
  const value = any[field];
  if (field === 'stringValue') return value;
  if (field === 'intValue') return intValue(value);
  // JSON has no NaN or Infinity, and would write them as null.
  if (field === 'doubleValue') return typeof value === 'number' && !Number.isFinite(value) ? String(value) : value;
  if (field === 'bytesValue') return Buffer.isBuffer(value) ? value.toString('base64') : value;
  if (field !== 'arrayValue' && field !== 'kvlistValue') return value;

  if (depth >= MAX_DEPTH) return TOO_DEEP;
  const list = unpack(field === 'arrayValue' ? 'ArrayValue' : 'KeyValueList', value);
  const values = isFields(list) ? (list.values ?? []) : list;
  if (!Array.isArray(values)) return value;
  return field === 'arrayValue' ? values.map((item) => plain(item, depth + 1)) : plainAttributes(values, depth + 1);
}

/** Adds a value, under a longer key if its own is taken by another. */
export function keep<T>(target: Record<string, T>, key: string, value: T, prefix = 'repeated'): void {
  if (target[key] === undefined) target[key] = value;
  else if (target[key] !== value) {
    let free = `${prefix}.${key}`;
    while (target[free] !== undefined) free = `${prefix}.${nextRepeat(target)}.${key}`;
    target[free] = value;
  }
}

/** Counted per target, so that finding a free key costs the same however often one is repeated. */
const repeats = new WeakMap<object, number>();

function nextRepeat(target: object): number {
  const count = (repeats.get(target) ?? 1) + 1;
  repeats.set(target, count);
  return count;
}

export function eachAttribute(list: unknown, visit: (key: string, value: unknown) => void, depth = 0): void {
  for (const item of listOf(list, 'attributes')) {
    const { key, value } = fieldsOf(item, 'an attribute');
    visit(toText(key), plain(value, depth));
  }
}

export function plainAttributes(list: unknown, depth = 0): Fields {
  const result: Fields = Object.create(null);
  eachAttribute(list, (key, value) => keep(result, key, value), depth);
  return result;
}

/** Zero, the protocol's way to give no time, comes back as it is; a time that cannot be stored, as undefined. */
export function readTime(nanos: unknown): Micros | undefined {
  const exact = integer(nanos ?? 0);
  if (exact === undefined) return undefined;
  const time = exact / 1000n;
  return time >= EARLIEST && time <= LATEST ? time : undefined;
}

function hexOf(value: unknown, bytes: number): string | undefined {
  if (Buffer.isBuffer(value)) return value.toString('hex');
  // protobufjs gives an empty list for bytes that were not sent.
  if (value == null || (Array.isArray(value) && value.length === 0)) return '';
  if (typeof value !== 'string') return undefined;
  if (/^[\da-f]*$/i.test(value) && value.length !== Math.ceil((bytes * 4) / 3)) return value.toLowerCase();
  return /^[\w+/-]+={0,2}$/.test(value) ? Buffer.from(value, 'base64').toString('hex') : undefined;
}

/** An id in lower-case hex, from bytes, hex or base64. Null if it is absent or all zeros; undefined if malformed. */
export function readId(value: unknown, bytes: 8 | 16): string | null | undefined {
  const hex = hexOf(value, bytes);
  if (hex === undefined) return undefined;
  if (/^0*$/.test(hex)) return null;
  return hex.length === bytes * 2 ? hex : undefined;
}

/** A malformed id or time as text, to be kept as an attribute. */
export function oddText(value: unknown): string {
  return Buffer.isBuffer(value) ? value.toString('hex') : toText(value);
}
