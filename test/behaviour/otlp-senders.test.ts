import { context, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { OTLPLogExporter } from '@opentelemetry/exporter-logs-otlp-proto';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { BatchLogRecordProcessor, LoggerProvider } from '@opentelemetry/sdk-logs';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { generateText, stepCountIs, tool } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { storedTrace } from '../support/otlp.js';
import { useServer } from '../support/server.js';

const server = useServer();
context.setGlobalContextManager(new AsyncLocalStorageContextManager());

const options = (signal: string, compression: any = 'none') => ({
  url: `${server.url}/v1/${signal}`,
  headers: { authorization: `Bearer ${server.key}` },
  compression,
});

function tracing(exporter: JsonExporter | ProtobufExporter) {
  const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] });
  return { provider, tracer: provider.getTracer('shop', '1.2') };
}

it.each([
  ['protobuf', () => new ProtobufExporter(options('traces'))],
  ['gzipped protobuf', () => new ProtobufExporter(options('traces', 'gzip'))],
  ['JSON', () => new JsonExporter(options('traces'))],
])('records what the stock %s exporter sends', async (_name, exporter) => {
  const { provider, tracer } = tracing(exporter());
  const attributes = { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': 'clerk' };
  const root = tracer.startSpan('refund an order', { attributes });
  const within = trace.setSpan(ROOT_CONTEXT, root);
  const call = tracer.startSpan('chat', { kind: SpanKind.CLIENT, startTime: [1_760_000_000, 250_000] }, within);
  call.setAttributes({ 'gen_ai.operation.name': 'chat', 'gen_ai.usage.input_tokens': 25, 'llm.cost.total': 0.5 });
  call.setAttributes({ tags: ['a', 'b'], paid: false, debt: -3, cut: 'half \ud83d' }).addEvent('first', { after: 12 });
  call.end([1_760_000_002, 250_000]);
  const lookup = tracer.startSpan('execute_tool', { links: [{ context: call.spanContext() }] }, within);
  lookup.setAttribute('gen_ai.tool.name', 'find_order').recordException(new TypeError('no such order'));
  lookup.setStatus({ code: SpanStatusCode.ERROR, message: 'lookup failed' }).end();
  root.end();
  await provider.shutdown();

  const { session, event, node, edges } = await storedTrace(server, root.spanContext().traceId);
  const [callId, lookupId] = [call.spanContext().spanId, lookup.spanContext().spanId];
  expect(session).toMatchObject({ objective: 'refund an order', status: 'ok', input_tokens: 25, cost_usd: 0.5 });
  expect(node(callId)).toMatchObject({ kind: 'llm', agent: 'clerk', duration_ms: 2000 });
  expect(event(callId).attributes).toMatchObject({
    tags: '["a","b"]',
    paid: 'false',
    debt: '-3',
    cut: 'half \ufffd',
    'otel.span_kind': 'client',
    'otel.events.0.attributes.after': '12',
    'otel.scope.version': '1.2',
    'telemetry.sdk.language': 'nodejs',
  });
  expect(event(lookupId)).toMatchObject({
    event_type: 'tool.ended',
    name: 'find_order',
    status: 'error',
    error_type: 'TypeError',
    error_message: 'lookup failed',
    _causelog: { via: 'otlp' },
  });
  expect(edges).toContainEqual({ from: callId, to: lookupId, kind: 'triggered_by' });
});

it('records GenAI log records from the stock exporter within their span', async () => {
  const { provider, tracer } = tracing(new ProtobufExporter(options('traces')));
  const exporter = new OTLPLogExporter(options('logs'));
  const loggers = new LoggerProvider({ processors: [new BatchLogRecordProcessor({ exporter })] });
  const call = tracer.startSpan('chat', { attributes: { 'gen_ai.operation.name': 'chat' } });
  const shared = { severityText: 'INFO', context: trace.setSpan(ROOT_CONTEXT, call) };
  const emit = (eventName: string, body: any) => loggers.getLogger('shop').emit({ eventName, body, ...shared });
  emit('gen_ai.system.message', { content: 'Be brief.' });
  emit('gen_ai.user.message', { content: 'Where is my parcel?' });
  emit('gen_ai.choice', { index: 0, finish_reason: 'stop', message: { content: 'In Leeds.' } });
  call.end();
  await Promise.all([loggers.shutdown(), provider.shutdown()]);

  const { events } = await storedTrace(server, call.spanContext().traceId);
  expect(events.filter((event) => event.parent_step_id === call.spanContext().spanId)).toMatchObject([
    { messages: [{ role: 'system', content: 'Be brief.' }], attributes: { 'otel.severity_text': 'INFO' } },
    { messages: [{ role: 'user', content: 'Where is my parcel?' }] },
    { output: 'In Leeds.', attributes: { finish_reason: 'stop' } },
  ]);
});

it('records a Vercel AI SDK agent', async () => {
  const { provider, tracer } = tracing(new ProtobufExporter(options('traces')));
  const usage = {
    inputTokens: { total: 100, noCache: 30, cacheRead: 60, cacheWrite: 10 },
    outputTokens: { total: 20, text: 15, reasoning: 5 },
  };
  const script: any[] = [
    [{ type: 'tool-call', toolCallId: 'c1', toolName: 'weather', input: '{"city":"Oslo"}' }, 'tool-calls'],
    [{ type: 'text', text: 'Take a coat.' }, 'stop'],
  ].map(([part, unified]) => ({ content: [part], finishReason: { unified }, usage, warnings: [] }));
  let traceId = '';
  const execute = async () => {
    traceId = trace.getActiveSpan()!.spanContext().traceId;
    return { sky: 'snow' };
  };
  await generateText({
    model: new MockLanguageModelV3({ modelId: 'scripted', doGenerate: async () => script.shift() }),
    system: 'Be brief.',
    prompt: 'What shall I wear?',
    tools: { weather: tool({ inputSchema: z.object({ city: z.string() }), execute }) },
    stopWhen: stepCountIs(3),
    experimental_telemetry: { isEnabled: true, tracer, functionId: 'valet', metadata: { feature: 'wardrobe' } },
  });
  await provider.shutdown();

  const { session, events, nodes } = await storedTrace(server, traceId);
  expect(session).toMatchObject({ objective: 'What shall I wear?', feature: 'wardrobe', status: 'ok', task_count: 1 });
  expect(session).toMatchObject({ llm_calls: 2, tool_calls: 1, input_tokens: 200, output_tokens: 40 });
  expect(nodes.map((node) => node.agent)).toEqual(['valet', 'valet', 'valet', 'valet']);
  const find = (type: string, output: string) =>
    events.find((event) => event.event_type === type && event.output === output);
  expect(find('tool.ended', '{"sky":"snow"}')).toMatchObject({ name: 'weather', input: '{"city":"Oslo"}' });
  expect(find('llm.ended', 'Take a coat.')).toMatchObject({
    model_requested: 'scripted',
    cache_read_tokens: 60,
    messages: [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: 'What shall I wear?' },
      { role: 'assistant', tool_calls: expect.stringContaining('Oslo') },
      { role: 'tool', tool_call_id: 'c1', content: expect.stringContaining('snow') },
    ],
  });
});
