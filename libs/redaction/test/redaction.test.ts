import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readEvent } from '#lib/events';
import { redactEvent, redactText } from '#lib/redaction';
import list from '../src/patterns.json' with { type: 'json' };
import vectors from './fixtures/vectors.json' with { type: 'json' };
import { HOSTILE } from './hostile.js';
import { jsonText, trickyText } from './tricky.js';

const KEY = `sk-${'FAKE0fake'.repeat(5)}`;
const ids = { event_id: 'e', session_id: 's', event_type: 'log' };
const runs = { seed: 6, numRuns: 20_000 };

describe('redactText', () => {
  it.each(vectors.texts)('$name', ({ text, redacted }) => {
    expect(redactText(text)).toBe(redacted);
    expect(redactText(redacted)).toBe(redacted);
  });

  it('is idempotent', () => {
    fc.assert(
      fc.property(fc.oneof(trickyText, jsonText), (text) => {
        const once = redactText(text);
        expect(redactText(once)).toBe(once);
      }),
      runs,
    );
  });

  it('keeps JSON valid', () => {
    fc.assert(
      fc.property(jsonText, (text) => {
        expect(() => JSON.parse(redactText(text))).not.toThrow();
      }),
      runs,
    );
  });

  it('finds with hints all that it would find without', () => {
    const expand = (source) =>
      Object.entries(list.parts).reduce((result, [name, part]) => result.replaceAll(`<${name}>`, () => part), source);
    const regexes = list.patterns.map((p) => new RegExp(expand(p.pattern), p.ignore_case ? 'gi' : 'g'));
    const slow = (text) =>
      list.patterns.reduce((result, { kind, add_quotes }, at) => {
        const quote = add_quotes ? '$2' : '';
        return result.replace(regexes[at], `$1${quote}[REDACTED:${kind}]${quote}`);
      }, text);
    fc.assert(
      fc.property(trickyText, (text) => redactText(text) === slow(text)),
      runs,
    );
  });

  it('has a list that fits the prefilter', () => {
    expect(list.patterns.length).toBeLessThanOrEqual(32);
    for (const hint of list.patterns.flatMap(({ hints }) => hints)) expect(hint).toMatch(/^[\t -@[-~]{3,}$/);
  });

  it.each(HOSTILE)('finds a key after 16 MiB of %j and %j', (start, unit) => {
    const text = `${start}${unit.repeat(2 ** 24 / unit.length)}"\n. ${KEY}`;
    expect(redactText(text).slice(-100)).toMatch(/ \[REDACTED:openai_key\]$/);
  });
});

describe('redactEvent', () => {
  it.each(vectors.attributes)('attribute $key', ({ key, value, redacted }) => {
    const event = readEvent({ ...ids, attributes: { [key]: value } });
    redactEvent(event);
    expect({ ...event.attributes }).toEqual({ [key]: redacted });
  });

  it('redacts every text field and no id', () => {
    const fill = (fields, value) => Object.fromEntries(fields.split(' ').map((field) => [field, value]));
    const withText = (text) =>
      readEvent({
        ...fill('event_id session_id event_type context_trace_id producer_id step_id parent_step_id', KEY),
        ...fill('agent name error_type error_message input output provider model_requested model_served', text),
        causes: [fill('kind step_id session_id', KEY)],
        messages: [{ ...fill('role content name tool_calls', text), tool_call_id: KEY }],
        attributes: { [text]: text },
      });
    const event = withText(KEY);
    redactEvent(event);
    expect(event).toEqual(withText('[REDACTED:openai_key]'));
  });

  it('keeps attributes whose keys become the same, whatever their order', () => {
    const entries = [`${KEY}a`, `${KEY}b`, '[REDACTED:openai_key]', '__proto__'].map((key, at) => [key, `v${at}`]);
    for (const order of [entries, entries.toReversed()]) {
      const event = readEvent({ ...ids, attributes: Object.fromEntries(order) });
      redactEvent(event);
      redactEvent(event);
      expect(Object.entries(event.attributes).sort()).toEqual([
        ['[REDACTED:openai_key] (2)', 'v0'],
        ['[REDACTED:openai_key] (3)', 'v1'],
        ['[REDACTED:openai_key]', 'v2'],
        ['__proto__', 'v3'],
      ]);
    }
  });
});
