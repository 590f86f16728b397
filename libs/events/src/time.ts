import type { Micros } from './event.js';

export const EARLIEST: Micros = -62_135_596_800_000_000n;
export const LATEST: Micros = 253_402_300_799_999_999n;

export const isInRange = (time: Micros | null): boolean => time !== null && time >= EARLIEST && time <= LATEST;

const RFC_3339 = /^(\d{4}-\d\d-(\d\d))[Tt ](\d\d:\d\d:\d\d)(?:\.(\d+))?(?:[Zz]|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)$/;

/** Null unless the text is a real RFC 3339 time with an offset. Digits past the microsecond are cut. */
export function parseTime(text: string): Micros | null {
  const match = RFC_3339.exec(text);
  if (!match) return null;
  const [, date, day, clock, fraction = '', sign, hours = 0, minutes = 0] = match;
  const local = new Date(`${date}T${clock}Z`);
  // Date rolls 30 February over into March.
  if (local.getUTCDate() !== Number(day)) return null;
  const offset = (Number(hours) * 60 + Number(minutes)) * (sign === '-' ? -60_000 : 60_000);
  return BigInt(local.getTime() - offset) * 1000n + BigInt(fraction.slice(0, 6).padEnd(6, '0'));
}

export function formatTime(time: Micros): string {
  const micros = ((time % 1000n) + 1000n) % 1000n;
  const iso = new Date(Number((time - micros) / 1000n)).toISOString();
  return `${iso.slice(0, -1)}${String(micros).padStart(3, '0')}Z`;
}

export function fromMillis(millis: number): Micros {
  return BigInt(Math.round(millis)) * 1000n;
}

export function now(): Micros {
  return fromMillis(Date.now());
}

export const MINUTE: Micros = 60_000_000n;
export const HOUR: Micros = 60n * MINUTE;
export const DAY: Micros = 24n * HOUR;
const UNITS: Record<string, Micros> = { s: 1_000_000n, m: MINUTE, h: HOUR, d: DAY, w: 7n * DAY };

/** Reads a span such as `90s`, `5m`, `2h`, `7d` or `1w`. Null if it is none, or zero. */
export function parseSpan(text: string): Micros | null {
  const match = /^(\d{1,6})([smhdw])$/.exec(text);
  return (match && BigInt(match[1]!) * UNITS[match[2]!]!) || null;
}

export function floorTime(time: Micros, unit: Micros): Micros {
  return time - (((time % unit) + unit) % unit);
}

export function ceilTime(time: Micros, unit: Micros): Micros {
  return floorTime(time + unit - 1n, unit);
}
