// Each bucket is 1.6% wider than the last, so its middle is within 0.8% of any duration in it.
const GROWTH = 1.016;
const LOG_GROWTH = Math.log(GROWTH);
/** Below the bucket of one nanosecond. */
const ZERO_BUCKET = -10_000;

export function bucketOf(millis: number): number {
  return millis > 0 ? Math.ceil(Math.log(millis) / LOG_GROWTH) + 0 : ZERO_BUCKET;
}

function middleOf(bucket: number): number {
  return bucket === ZERO_BUCKET ? 0 : (2 * GROWTH ** bucket) / (GROWTH + 1);
}

/** The nearest-rank quantile of a histogram whose buckets are in order. */
export function quantileOf(buckets: number[], counts: number[], quantile: number): number | null {
  // The margin keeps 0.07 × 100 from rounding up to rank 8.
  let rank = Math.max(1, Math.ceil(quantile * counts.reduce((sum, count) => sum + count, 0) - 1e-9));
  const at = counts.findIndex((count) => (rank -= count) <= 0);
  return at < 0 ? null : Number(middleOf(buckets[at]!).toPrecision(5));
}
