import { DateTime, Info } from 'luxon';
import { fromMillis, parseTime } from '#lib/events';
import type { Micros } from '#lib/events';
import { Unusable } from './output.js';

export function isTimeZone(name: string): boolean {
  return Info.normalizeZone(name).isValid;
}

/** Reads a source's times, which may lack an offset. */
export class Times {
  private previous: Micros | undefined;

  /** `zone` is where times without an offset were taken. */
  constructor(private readonly zone = 'UTC') {}

  read(value: unknown): { time: Micros; zoned: boolean } {
    // Python's logging puts a comma before the milliseconds.
    const text = typeof value === 'string' ? value.trim().replace(',', '.') : '';
    const exact = parseTime(text);
    if (exact !== null) return { time: exact, zoned: true };
    const wall = parseTime(`${text}Z`);
    if (wall === null) throw new Unusable('the time must look like 2027-01-02 15:04:05, with or without an offset');
    return { time: this.zone === 'UTC' ? wall : this.inZone(wall), zoned: false };
  }

  private inZone(wall: Micros): Micros {
    const local = DateTime.fromMillis(Number(wall / 1000n), { zone: 'UTC' }).setZone(this.zone, {
      keepLocalTime: true,
    });
    // When clocks go back an hour comes twice, and a log runs forward.
    const times = local.getPossibleOffsets().map((time) => fromMillis(time.toMillis()) + (wall % 1000n));
    times.sort((a, b) => Number(a - b));
    this.previous = times.find((time) => time >= (this.previous ?? time)) ?? times[0]!;
    return this.previous;
  }
}
