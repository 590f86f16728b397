import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readEvent } from '#lib/events';
import { compileRules, InvalidRule, PERSONAL_KINDS, redactEvent, redactText } from '#lib/redaction';
import { jsonText } from './tricky.js';

const rule = (pattern) => compileRules({ patterns: [{ kind: 'x', pattern }] });

describe("a project's patterns", () => {
  it.each([
    ['EMP-\\d{4}', '😀 EMP-1234, EMP-5678.', '😀 [REDACTED:x], [REDACTED:x].'],
    ['(?i)redacted|\\d', `sk-${'FAKE0fake'.repeat(5)} 1`, '[REDACTED:openai_key] [REDACTED:x]'],
    ['\\d{4}', '{"a": 123456, "b": "\\u1234 5678"}', '{"a": "[REDACTED:x]", "b": "[REDACTED:x] [REDACTED:x]"}'],
    ['id=\\S+', '["id=7","z"]', '["[REDACTED:x]","[REDACTED:x]"]'],
    ['^ab', 'abab', '[REDACTED:x]ab'],
  ])('%s on %s', (pattern, text, redacted) => {
    expect(redactText(text, rule(pattern))).toBe(redacted);
    expect(redactText(redacted, rule(pattern))).toBe(redacted);
  });

  it('keep JSON valid and are idempotent', () => {
    const rules = ['n.', '\\d\\d', '":\\S+', '\\\\'].map(rule);
    fc.assert(
      fc.property(jsonText, fc.constantFrom(...rules), (text, chosen) => {
        const once = redactText(text, chosen);
        JSON.parse(once);
        expect(redactText(once, chosen)).toBe(once);
      }),
      { seed: 6, numRuns: 2000 },
    );
  });

  it('do not backtrack', () => {
    const text = `${'a'.repeat(1_000_000)}!`;
    expect(redactText(text, rule('(a+)+$')) === text).toBe(true);
  });

  it.each([
    [{ patterns: [{ kind: 'x', pattern: '(' }] }, /patterns\[0\].*missing closing/],
    [{ patterns: [{ kind: 'x', pattern: '(a)\\1' }] }, /backreferences/],
    [{ patterns: [{ kind: 'x', pattern: 'a*' }] }, /empty text/],
    [{ patterns: [{ kind: 'x', pattern: 'a{999}b{999}c{999}' }] }, /too complex/],
    [{ patterns: [{ kind: 'a"b', pattern: 'a' }] }, /a kind is/],
    [{ keys: ['ok', ''] }, /keys\[1\]/],
    [{ personal_data: ['name'] }, /takes only email/],
  ])('refuses %j', (settings: any, reason) => {
    expect(() => compileRules(settings)).toThrow(InvalidRule);
    expect(() => compileRules(settings)).toThrow(reason);
  });
});

it("redacts a project's keys in attributes and in text", () => {
  const event = readEvent({
    event_id: 'e',
    session_id: 's',
    event_type: 'log',
    input: '{"PIN": 12, "spin": "up", "note": "a\\npin: abc"}',
    attributes: { 'card.pin': '12', spin: 'up', password: 'fake' },
  });
  redactEvent(event, compileRules({ keys: ['pin'] }));
  expect(event.input).toBe('{"PIN": "[REDACTED:secret]", "spin": "up", "note": "a\\npin: [REDACTED:secret]"}');
  expect({ ...event.attributes }).toEqual({
    'card.pin': '[REDACTED:secret]',
    spin: 'up',
    password: '[REDACTED:secret]',
  });
});

describe('personal data', () => {
  const all = compileRules({ personal_data: [...PERSONAL_KINDS] });

  it.each([
    ['email', 'ann.lee+x@mail.example.com'],
    ['phone', '+44 20 7946 0958'],
    ['phone', '(202) 555-0143'],
    ['card', '4111 1111 1111 1111'],
    ['card', '378282246310005'],
    ['ssn', '078-05-1120'],
    ['iban', 'GB82 WEST 1234 5698 7654 32'],
    ['iban', 'BE68 5390 0754 7034'],
    ['ip', '192.0.2.17'],
    ['ip', '2001:db8::8a2e:370:7334'],
  ])('%s: %s', (kind, value) => {
    expect(redactText(`See ${value}.`, all)).toBe(`See [REDACTED:${kind}].`);
    expect(redactText(`"a\\n${value} EUR"`, all)).toBe(`"a\\n[REDACTED:${kind}] EUR"`);
    expect(redactText(value)).toBe(value);
  });

  it('finds a card before its security code, and as a JSON number', () => {
    expect(redactText('4111 1111 1111 1111 123', all)).toBe('[REDACTED:card] 123');
    expect(redactText('[4111111111111111]', all)).toBe('["[REDACTED:card]"]');
  });

  it('leaves look-alikes alone', () => {
    const text = `4111 1111 1111 1112, GB83WEST12345698765432, 1.2.3.4.5, 999.1.1.1, 12:30:45, a[1::2], pkg@1.2.3,
      2027-01-02T15:04:05+01:00, 1798902245000, 0.4111111111111111, 123e4567-e89b-12d3-a456-426614174000, logo@2x.png`;
    expect(redactText(text, all)).toBe(text);
  });

  it.each(['a', 'a@', 'a.', '1 ', '+1', '1:', 'AB12 '])('gets through a long run of %j', (unit) => {
    expect(redactText(`${unit.repeat(2 ** 21 / unit.length)}, a@b.co`, all).slice(-16)).toBe('[REDACTED:email]');
  });
});
