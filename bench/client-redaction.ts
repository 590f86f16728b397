// What the redaction that the server and the client share costs for one text, beside a SHA-256 of the same text.
import { hash } from 'node:crypto';
import { compileRules, PERSONAL_KINDS, redactText } from '#lib/redaction';

const sized = (unit: string, bytes: number): string => Buffer.alloc(bytes, unit).toString();
const PROSE = 'Find the cheapest flight to Lisbon, and explain its fare rules. ';
const rules = compileRules({ patterns: [{ kind: 'id', pattern: 'EMP-\\d{6}' }], personal_data: [...PERSONAL_KINDS] });

const CASES = [
  ['clean', sized(PROSE, 600), undefined],
  ['with a hint, "token"', `A token gesture. ${sized(PROSE, 583)}`, undefined],
  ['with a secret', `password=fake ${sized(PROSE, 586)}`, undefined],
  ["clean, with a project's pattern and all personal data", sized(PROSE, 600), rules],
  ['hostile, 1 MiB', sized('password:', 2 ** 20), undefined],
  ['hostile, 16 MiB', sized('password:', 2 ** 24), undefined],
] as const;

/** The best of several spells, in microseconds a call. */
function micros(action: () => unknown, bytes: number): number {
  const calls = Math.ceil(5e6 / bytes);
  const spells = Array.from({ length: 5 }, () => {
    const started = performance.now();
    for (let call = 0; call < calls; call++) action();
    return ((performance.now() - started) * 1000) / calls;
  });
  return Number(Math.min(...spells).toFixed(2));
}

console.table(
  CASES.map(([name, text, given]) => ({
    text: name,
    'redaction, µs': micros(() => redactText(text, given), text.length),
    'SHA-256, µs': micros(() => hash('sha256', text), text.length),
  })),
);
