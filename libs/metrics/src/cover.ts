import { ceilTime, DAY, floorTime, HOUR, MINUTE } from '#lib/events';
import type { Micros } from '#lib/events';

/** The widths of compacted rollups, widest first. */
export const GRAINS = [DAY, HOUR, MINUTE];

export interface Stretch {
  grain: Micros;
  from: Micros;
  to: Micros;
}

/** Covers a range of whole minutes with the widest rollups that fit it and that never straddle a bucket. */
export function cover(from: Micros, to: Micros, bucket: Micros | null, grains = GRAINS): Stretch[] {
  const [grain, ...finer] = grains;
  if (grain === undefined || from >= to) return [];
  const inner = { grain, from: ceilTime(from, grain), to: floorTime(to, grain) };
  if (inner.from >= inner.to || (bucket !== null && bucket % grain !== 0n)) return cover(from, to, bucket, finer);
  return [...cover(from, inner.from, bucket, finer), inner, ...cover(inner.to, to, bucket, finer)];
}
