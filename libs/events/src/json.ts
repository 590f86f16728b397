import { randomUUID } from 'node:crypto';
import { setFlagsFromString } from 'node:v8';
import type { AuditEvent, EventDraft } from './event.js';
import { formatTime } from './time.js';

// Lets a reviver see a number's digits. Later versions of V8 always do.
if (process.versions.node.startsWith('20.')) setFlagsFromString('--harmony-json-parse-with-source');

const LONG_INTEGER = /[:,[]\s{0,200}-?\d{16}/;

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  if (typeof value !== 'number' || Number.isSafeInteger(value)) return value;
  return /^-?\d{1,400}$/.test(context?.source ?? '') ? BigInt(context!.source!) : value;
}

/** `JSON.parse`, except that integers past 2^53 come back as bigints. */
export function parseJson(text: string): unknown {
  // A reviver is several times slower, and most input needs none.
  return JSON.parse(text, LONG_INTEGER.test(text) ? keepDigits : undefined);
}

/** `JSON.stringify`, except that bigints are written as numbers. */
export function stringifyJson(value: unknown): string {
  let mark: string | undefined;
  const text = JSON.stringify(value, (_key, item: unknown) =>
    typeof item === 'bigint' ? (mark ??= randomUUID()) + item : item,
  );
  return mark === undefined ? (text ?? 'null') : text.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
}

/** The event as it travels over HTTP; write it with `stringifyJson`. */
export function toJsonEvent<E extends AuditEvent | EventDraft>(
  event: E,
): Omit<E, 'timestamp' | 'started_at'> & Record<'timestamp' | 'started_at', string | null> {
  return {
    ...event,
    timestamp: event.timestamp == null ? null : formatTime(event.timestamp),
    started_at: event.started_at == null ? null : formatTime(event.started_at),
  };
}
