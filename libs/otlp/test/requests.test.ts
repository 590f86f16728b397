import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseJson, readEvent, stringifyJson } from '#lib/events';
import { eventsFromOtlp, eventsFromOtlpJson, InvalidOtlp, OtlpTooLarge } from '#lib/otlp';
import { KEYS } from '../src/conventions.js';
import { read, readSpan, TRACE } from './read.js';
import { anyValue, chat, keyValues, logRecord, logs, newTraceId } from './requests.js';
import { SECOND, span, spanEvent, spanId, START, toProtobuf, traces } from './requests.js';

describe('a span', () => {
  it('is one event, named by its ids', () => {
    expect(readSpan({})).toMatchObject({
      event_id: spanId(2),
      session_id: TRACE,
      event_type: 'step.ended',
      step_id: spanId(2),
      parent_step_id: spanId(1),
      name: 'span 2',
      started_at: 1_760_000_000_123_456n,
      timestamp: 1_760_000_001_123_456n,
      status: 'ok',
    });
  });

  it('starts and ends the session if it is the root', () => {
    const attributes = { 'openinference.span.kind': 'CHAIN', 'input.value': 'Plan a trip', 'user.id': 'ann' };
    const more = { parentSpanId: '0'.repeat(16), status: { code: 2, message: 'no trains' } };
    expect(read(traces([span(TRACE, 1, null, attributes, more)], { feature: 'travel' }))).toMatchObject([
      { event_type: 'task.ended', parent_step_id: null },
      {
        event_type: 'session.started',
        name: 'Plan a trip',
        timestamp: START / 1000n,
        attributes: { user_id: 'ann', feature: 'travel' },
      },
      { event_type: 'session.ended', status: 'error', error_message: 'no trains', timestamp: (START + SECOND) / 1000n },
    ]);
  });

  it('keeps unknown attributes of every type, and those of its scope and resource', () => {
    const own = { big: -(2n ** 63n), ratio: 0.5, no: false, zero: 0, bytes: Buffer.from('hi'), deep: { a: [1, 'é'] } };
    const scope = { name: 'lib', version: '2', attributes: keyValues({ ['__proto__']: 'x' }) };
    const [event] = read(traces([span(TRACE, 2, 1, own, { kind: 3, flags: 1 })], { ratio: 'other', host: 'h' }, scope));
    expect({ ...event!.attributes }).toEqual({
      big: '-9223372036854775808',
      ratio: '0.5',
      no: 'false',
      zero: '0',
      bytes: 'aGk=',
      deep: '{"a":[1,"é"]}',
      'otel.span_kind': 'client',
      'otel.scope.name': 'lib',
      'otel.scope.version': '2',
      ['__proto__']: 'x',
      'resource.ratio': 'other',
      host: 'h',
    });
  });

  it('keeps every value of a repeated key', () => {
    const attributes = Array.from({ length: 20_000 }, (_, n) => ({ key: 'k', value: anyValue(n) }));
    expect(new Set(Object.values(readSpan({}, { attributes }).attributes)).size).toBe(20_000);
  });

  it('keeps its events and links', () => {
    const other = newTraceId();
    const links = [
      { traceId: TRACE, spanId: spanId(7), attributes: keyValues({ why: 'fan-in' }) },
      { traceId: other, spanId: spanId(8) },
    ];
    expect(readSpan({}, { links, events: [spanEvent('retrying', { wait: 2 })] })).toMatchObject({
      causes: [
        { kind: 'triggered_by', step_id: spanId(7), session_id: null },
        { kind: 'triggered_by', step_id: spanId(8), session_id: other },
      ],
      attributes: {
        'otel.links.0.attributes.why': 'fan-in',
        'otel.events.0.name': 'retrying',
        'otel.events.0.time': '2025-10-09T08:53:20.123456Z',
        'otel.events.0.attributes.wait': '2',
      },
    });
  });

  it('fails by its status or error type, and not by a handled exception', () => {
    const events = [spanEvent('exception', { 'exception.type': 'KeyError', 'exception.message': 'city' })];
    const failed = { status: 'error', error_type: 'KeyError', error_message: 'city' };
    expect(readSpan({}, { events, status: { code: 2 } })).toMatchObject(failed);
    expect(readSpan({ 'error.type': 'timeout' })).toMatchObject({ status: 'error', error_type: 'timeout' });
    expect(readSpan({}, { events })).toMatchObject({ status: 'ok', error_type: null });
  });

  it('has no times invented for it', () => {
    expect(readSpan({}, { startTimeUnixNano: '0', endTimeUnixNano: '0' })).toMatchObject({
      started_at: null,
      timestamp: null,
    });
  });

  it('survives a malformed time, parent or conversation id, and is then no root', () => {
    const odd = span(TRACE, 2, null, { 'session.id': 'é'.repeat(300) }, { parentSpanId: '?', endTimeUnixNano: 'soon' });
    expect(eventsFromOtlpJson(traces([odd])).events.map(readEvent)).toMatchObject([
      { timestamp: null, attributes: { 'otel.parentSpanId': '?', 'otel.endTimeUnixNano': 'soon' } },
    ]);
  });

  it('survives a value nested past the limit, which is cut with a mark', () => {
    let deep: unknown = 'core';
    for (let level = 0; level < 200; level++) deep = [deep];
    expect(readSpan(chat(3, 4, { deep })).attributes.deep).toMatch(/^\[{64}"\[cut: nested deeper than 64 levels\]"/);
  });
});

describe('a request', () => {
  it('may use base64 ids, enum names, bare 64-bit numbers, and older or snake-case names', () => {
    const base64 = (hex: string) => Buffer.from(hex, 'hex').toString('base64');
    const expected = read(traces([span(TRACE, 2, null, {}, { kind: 3, status: { code: 2 } })], {}, { name: 'lib' }));
    const other = span(base64(TRACE), 2, null, {}, { spanId: base64(spanId(2)), parentSpanId: '' });
    const odd = { ...other, kind: 'SPAN_KIND_CLIENT', status: { code: 'STATUS_CODE_ERROR' }, startTimeUnixNano: START };
    const current = stringifyJson(traces([odd], {}, { name: 'lib' }));
    for (const text of [
      current,
      `{"trace":${current}}`,
      current.replace(/"\w+":/g, (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)),
      stringifyJson({
        batches: [{ instrumentationLibrarySpans: [{ instrumentationLibrary: { name: 'lib' }, spans: [odd] }] }],
      }),
    ]) {
      expect(eventsFromOtlpJson(parseJson(text)).events.map(readEvent)).toEqual(expected);
    }
  });

  it('loses only the records that cannot be placed', () => {
    const spans = [span('0'.repeat(32), 1, 9), span(TRACE, 2, 9), span(TRACE, 3, 9, {}, { spanId: 'abcd' }), 7];
    expect(eventsFromOtlpJson({ ...traces(spans), ...logs([logRecord('', null, '', 'hello')]) })).toMatchObject({
      events: [{ step_id: spanId(2) }],
      rejected: [
        'span 1: its trace id must be 16 bytes, not all zero',
        'span 3: its span id must be 8 bytes, not all zero',
        'span 4: it must be an object',
        expect.stringContaining('belongs to no session'),
      ],
    });
  });

  it.each([[[]], ['text'], [{ resourceMetrics: [] }], [{ resourceSpans: {} }]])(
    '%j in a file is reported',
    (parsed) => {
      expect(eventsFromOtlpJson(parsed)).toEqual({ events: [], rejected: [expect.any(String)] });
    },
  );

  it('stores a large resource once in each session', () => {
    const spans = Array.from({ length: 5000 }, (_, n) => span(TRACE, n + 2, 1));
    const events = read(traces(spans, { 'service.name': 'shop', classpath: 'x'.repeat(1_000_000) }));
    const [holder, ...steps] = events;
    expect(holder!.attributes.classpath).toHaveLength(1_000_000);
    expect(steps).toHaveLength(5000);
    expect({ ...steps[4999]!.attributes }).toEqual({ 'service.name': 'shop', 'otel.resource_event': holder!.event_id });
  });

  it('rejects a span with too many parts, and is refused if there are many such', () => {
    const crowded = (count: number) => span(TRACE, 2, 1, {}, { events: Array(count).fill({}) });
    expect(eventsFromOtlpJson(traces([crowded(100_001)])).rejected).toEqual([expect.stringContaining('more events')]);
    const one = toProtobuf(traces([crowded(1_000_001)]));
    expect(eventsFromOtlp(one, 'traces').rejected).toEqual([expect.stringContaining('a million fields')]);
    expect(() => eventsFromOtlp(Buffer.concat(Array(11).fill(one)), 'traces')).toThrow(OtlpTooLarge);
  });

  it('is refused if it would unpack to too much', () => {
    const sessions = Array.from({ length: 300 }, () => span(newTraceId(), 2, 1));
    expect(() => eventsFromOtlp(traces(sessions, { big: 'x'.repeat(1_000_000) }), 'traces')).toThrow(OtlpTooLarge);
    const emptyResources = Buffer.alloc(8_000_000, Buffer.from([0x0a, 0]));
    expect(() => eventsFromOtlp(emptyResources, 'traces')).toThrow(OtlpTooLarge);
  });
});

describe('any input', () => {
  const key = fc.oneof(
    fc.constantFrom(...Object.values(KEYS).flat(), 'openinference.span.kind', 'gen_ai.operation.name'),
    fc.stringMatching(/^(llm\.(in|out)put_messages|gen_ai\.prompt)\.[01](\.(message|role|content|tool_calls|0)){1,3}$/),
    fc.string({ unit: 'grapheme', maxLength: 4 }),
  );
  const word = fc.constantFrom('role', 'parts', 'content', 'type', 'text', 'tool_call_response', 'id', 'tool', 'chat');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(word, fc.string({ unit: 'grapheme' }), fc.integer(), fc.double(), fc.boolean(), fc.constant(null)),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(word, tie('value'), { maxKeys: 4 }),
    ),
  }));
  const attributes = fc.dictionary(key, fc.oneof(value, value.map(stringifyJson)), { maxKeys: 12 });
  const names = [
    'gen_ai.user.message',
    'gen_ai.tool.message',
    'gen_ai.choice',
    'gen_ai.evaluation.result',
    'exception',
  ];
  const name = fc.constantFrom(...names);

  it('as attributes reads alike in both encodings, and never costs the record', () => {
    const property = fc.property(attributes, name, fc.dictionary(word, value), value, (own, event, fields, body) => {
      expect(read(traces([span(TRACE, 1, null, own, { events: [spanEvent(event, fields)] })]))[0]!.step_id).toBe(
        spanId(1),
      );
      expect(read(logs([logRecord(TRACE, 1, event, body, own)]))).toHaveLength(1);
    });
    fc.assert(property, { seed: 3, numRuns: 1000 });
  });

  it('as content is found again in the event', () => {
    const place = fc.stringMatching(
      /^(llm\.(in|out)put_messages\.[01]\.message\.(content|name|role|extra|contents\.0\.message_content\.text)|gen_ai\.(prompt|completion)\.0\.content)$/,
    );
    const listed = ['instructions', 'prompt', 'answer', 'input', 'output'] as const;
    const keys = fc.uniqueArray(fc.oneof(place, fc.constantFrom(...listed.flatMap((meaning) => KEYS[meaning]))));
    const kind = fc.constantFrom('LLM', 'TOOL', 'CHAIN');
    const property = fc.property(keys, kind, fc.boolean(), fc.subarray(names), (chosen, role, isListed, told) => {
      const mark = (at: string) => `<${at}> and enough words to be worth a reference`;
      const wrap = (at: string) => (isListed ? JSON.stringify([{ role: 'user', content: mark(at) }]) : mark(at));
      const own = Object.fromEntries(chosen.map((at) => [at, wrap(at)]));
      const events = told.map((at) => spanEvent(at, { [at === 'gen_ai.choice' ? 'message' : 'content']: mark(at) }));
      const stored = stringifyJson(
        read(traces([span(TRACE, 2, 1, { ...own, 'openinference.span.kind': role }, { events })])),
      );
      for (const at of [...chosen, ...told]) expect(stored).toContain(mark(at));
    });
    fc.assert(property, { seed: 4, numRuns: 1000 });
  });

  it('as damaged protobuf is read or refused, never a crash', () => {
    const body = toProtobuf(traces([span(TRACE, 1, null, chat(1, 2, { list: [{ a: 1 }] }))], { host: 'h' }));
    const damage = fc.array(fc.tuple(fc.nat(body.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const property = fc.property(damage, (changes) => {
      const damaged = Buffer.from(body);
      for (const [at, byte] of changes) damaged[at] = byte;
      try {
        eventsFromOtlp(damaged, 'traces').events.forEach(readEvent);
      } catch (error) {
        expect(error).toBeInstanceOf(InvalidOtlp);
      }
    });
    fc.assert(property, { seed: 5, numRuns: 3000 });
  });
});
