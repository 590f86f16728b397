import fc from 'fast-check';
import { expect, test } from 'vitest';
import { escapeText, unescapeText } from '../src/text.js';

test('escaped text has no U+0000, comes back whole, and keeps its order', () => {
  const text = fc.string({ unit: fc.constantFrom('\0', '\x01', '\x02', 'a'), maxLength: 5 });
  fc.assert(
    fc.property(text, text, (a, b) => {
      expect(escapeText(a)).not.toContain('\0');
      expect(unescapeText(escapeText(a))).toBe(a);
      expect(escapeText(a) < escapeText(b)).toBe(a < b);
    }),
    { seed: 1, numRuns: 1000 },
  );
});
