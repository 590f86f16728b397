// What one span costs the api's thread, from OTLP protobuf to redacted Avro, beside what it costs its sender.
import { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { ROOT_CONTEXT, trace } from '@opentelemetry/api';
import type { Attributes } from '@opentelemetry/api';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import type { ReadableSpan } from '@opentelemetry/sdk-trace-base';
import { encodeEvent } from '#lib/avro';
import { readProducerEvent } from '#lib/events';
import { eventsFromOtlp } from '#lib/otlp';
import { redactEvent } from '#lib/redaction';

const SPANS = 512;
const SPANS_PER_TRACE = 16;
const text = (n: number): string => Buffer.alloc(600, `Step ${n}: the agent reads the order and decides. `).toString();
const listed = (role: string, content: string): string =>
  JSON.stringify([{ role, parts: [{ type: 'text', content }] }]);
const call = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': 'small', 'gen_ai.usage.input_tokens': 150 };

const SHAPES: Record<string, (n: number) => Attributes> = {
  'two texts': (n) => ({ ...call, 'input.value': text(n), 'output.value': text(-n) }),
  'two OpenInference messages': (n) => ({
    ...call,
    'llm.input_messages.0.message.role': 'user',
    'llm.input_messages.0.message.content': text(n),
    'llm.output_messages.0.message.role': 'assistant',
    'llm.output_messages.0.message.content': text(-n),
  }),
  'two GenAI messages, as JSON': (n) => ({
    ...call,
    'gen_ai.input.messages': listed('user', text(n)),
    'gen_ai.output.messages': listed('assistant', text(-n)),
  }),
};

function finishedSpans(shape: (n: number) => Attributes): ReadableSpan[] {
  const tracer = new BasicTracerProvider().getTracer('bench');
  let within = ROOT_CONTEXT;
  return Array.from({ length: SPANS }, (_, n) => {
    const root = n % SPANS_PER_TRACE === 0;
    const span = tracer.startSpan('chat', { attributes: shape(n), root }, within);
    if (root) within = trace.setSpan(ROOT_CONTEXT, span);
    span.end();
    return span as unknown as ReadableSpan;
  });
}

/** Spans a second of processor time, in the best of several spells. */
function rate(batch: () => unknown): number {
  const spells = Array.from({ length: 8 }, () => {
    const before = process.cpuUsage();
    for (let n = 0; n < 20; n++) batch();
    const { user, system } = process.cpuUsage(before);
    return (20 * SPANS * 1e6) / (user + system);
  });
  return Math.round(Math.max(...spells) / 100) * 100;
}

function admit(body: Buffer): void {
  for (const draft of eventsFromOtlp(body, 'traces').events) {
    const event = readProducerEvent(draft);
    redactEvent(event);
    encodeEvent(1, event);
  }
}

console.table(
  Object.entries(SHAPES).map(([name, shape]) => {
    const spans = finishedSpans(shape);
    const body = Buffer.from(ProtobufTraceSerializer.serializeRequest(spans)!);
    return {
      span: name,
      'written by the stock exporter': rate(() => ProtobufTraceSerializer.serializeRequest(spans)),
      'read into events': rate(() => eventsFromOtlp(body, 'traces')),
      'read, checked, redacted and encoded': rate(() => admit(body)),
    };
  }),
);
