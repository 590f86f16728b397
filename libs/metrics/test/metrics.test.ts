import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MINUTE } from '#lib/events';
import { bucketOf, cover, quantileOf } from '#lib/metrics';

test('quantiles are within 1% of the exact ones', () => {
  const duration = fc.oneof(fc.constant(0), fc.double({ min: 1e-6, max: 1e12, noNaN: true }));
  fc.assert(
    fc.property(
      fc.array(duration, { minLength: 1, maxLength: 200 }),
      fc.integer({ min: 0, max: 100 }),
      (values, percent) => {
        const sorted = values.toSorted((a, b) => a - b);
        const exact = sorted[Math.max(1, Math.ceil((percent * sorted.length) / 100)) - 1]!;
        const estimate = quantileOf(
          sorted.map(bucketOf),
          sorted.map(() => 1),
          percent / 100,
        )!;
        expect(Math.abs(estimate - exact)).toBeLessThanOrEqual(exact * 0.01);
      },
    ),
    { seed: 1, numRuns: 500 },
  );
});

test('a cover tiles its range, and no rollup in it straddles a bucket', () => {
  const minutes = fc.bigInt(-5000n, 5000n).map((count) => count * MINUTE);
  fc.assert(
    fc.property(minutes, minutes, fc.constantFrom(null, 1n, 7n, 60n, 90n, 120n, 1440n), (a, b, width) => {
      const [from, to] = a < b ? [a, b] : [b, a];
      const bucket = width && width * MINUTE;
      let reached = from;
      for (const stretch of cover(from, to, bucket)) {
        expect(stretch.from).toBe(reached);
        expect([stretch.from, stretch.to, bucket ?? 0n].map((time) => time % stretch.grain)).toEqual([0n, 0n, 0n]);
        reached = stretch.to;
      }
      expect(reached).toBe(to);
    }),
    { seed: 2, numRuns: 500 },
  );
});
