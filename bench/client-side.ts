// One side of the client benchmark, in a process of its own: node client-side.js <side> <shape> <sink's URL>
import { readFileSync } from 'node:fs';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type * as Client from '../clients/typescript/src/index.js';

export type Side = 'causelog' | 'otel';
export type Shape = 'llm' | 'tool';

/** Microseconds for each recorded call. */
export interface Cost {
  inCall: number;
  thread: number;
  process: number;
}

interface Recorder {
  llm(): unknown;
  tool(): unknown;
  within(body: () => Promise<void>): Promise<void>;
  flush(): Promise<unknown>;
}

const [WARM_UP_CALLS, CALLS, CALLS_IN_A_TURN, CALLS_BETWEEN_FLUSHES] = [10_240, 30_720, 64, 1024];

const prose = (length: number): string =>
  Buffer.from('Find the cheapest flight to Lisbon, and explain the fare rules. '.repeat(20)).toString(
    'utf8',
    0,
    length,
  );
const messages = [
  { role: 'system', content: prose(200) },
  { role: 'user', content: prose(400) },
];
const [input, output] = [prose(600), prose(600)];

async function causelog(url: string): Promise<Recorder> {
  const client: typeof Client = await import(new URL('../../clients/typescript/dist/index.js', import.meta.url).href);
  client.configure({ url });
  return {
    llm: () =>
      client.llm({ name: 'chat', provider: 'openai', model_requested: 'gpt-4o', messages }, (call) =>
        call.set({ output, model_served: 'gpt-4o-2024-08-06', input_tokens: 150, output_tokens: 150 }),
      ),
    tool: () => client.tool({ name: 'search', input }, () => output),
    within: (body) => client.session('benchmark', body),
    flush: () => client.flush(),
  };
}

async function otel(url: string): Promise<Recorder> {
  const { context } = await import('@opentelemetry/api');
  const { AsyncLocalStorageContextManager } = await import('@opentelemetry/context-async-hooks');
  const { OTLPTraceExporter } = await import('@opentelemetry/exporter-trace-otlp-proto');
  const { BasicTracerProvider, BatchSpanProcessor } = await import('@opentelemetry/sdk-trace-base');
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  const processor = new BatchSpanProcessor(new OTLPTraceExporter({ url: `${url}/v1/traces` }));
  const tracer = new BasicTracerProvider({ spanProcessors: [processor] }).getTracer('benchmark');
  return {
    llm() {
      const attributes = {
        'gen_ai.provider.name': 'openai',
        'gen_ai.request.model': 'gpt-4o',
        // An attribute cannot hold objects.
        'gen_ai.input.messages': JSON.stringify(messages),
      };
      tracer.startActiveSpan('chat', { attributes }, (span) => {
        span.setAttributes({
          'gen_ai.output.messages': output,
          'gen_ai.response.model': 'gpt-4o-2024-08-06',
          'gen_ai.usage.input_tokens': 150,
          'gen_ai.usage.output_tokens': 150,
        });
        span.end();
      });
    },
    tool: () =>
      tracer.startActiveSpan('search', { attributes: { 'gen_ai.tool.call.arguments': input } }, (span) =>
        span.setAttribute('gen_ai.tool.call.result', output).end(),
      ),
    within: (body) => tracer.startActiveSpan('benchmark', (span) => body().finally(() => span.end())),
    flush: () => processor.forceFlush(),
  };
}

/** The calling thread's time on a processor, by Linux's count. It is brought up to date when the thread sleeps. */
async function threadMicros(): Promise<number> {
  await sleep(5);
  return parseInt(readFileSync('/proc/thread-self/schedstat', 'utf8')) / 1000;
}

async function measure(recorder: Recorder, shape: Shape, calls: number): Promise<Cost> {
  const threadBefore = await threadMicros();
  const processBefore = process.cpuUsage();
  let inCall = 0;
  for (let done = CALLS_IN_A_TURN; done <= calls; done += CALLS_IN_A_TURN) {
    const started = performance.now();
    for (let call = 0; call < CALLS_IN_A_TURN; call++) recorder[shape]();
    inCall += (performance.now() - started) * 1000;
    // Flushing keeps both sides from dropping, which would be cheaper than recording.
    await (done % CALLS_BETWEEN_FLUSHES === 0 ? recorder.flush() : nextTurn());
  }
  const thread = (await threadMicros()) - threadBefore;
  const { user, system } = process.cpuUsage(processBefore);
  return { inCall: inCall / calls, thread: thread / calls, process: (user + system) / calls };
}

const [side, shape, url] = process.argv.slice(2) as [Side, Shape, string];
const recorder = await { causelog, otel }[side](url);
await recorder.within(async () => {
  await measure(recorder, shape, WARM_UP_CALLS);
  console.log(JSON.stringify({ ...(await measure(recorder, shape, CALLS)), calls: WARM_UP_CALLS + CALLS }));
});
await recorder.flush();
