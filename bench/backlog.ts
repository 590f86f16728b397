import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { encodeEvent, Registry } from '#lib/avro';
import { Broker } from '#lib/kafka';
import type { Outgoing } from '#lib/kafka';
import { readSettings } from '#lib/settings';
import { APP_NODE_FLAGS } from '#lib/stack';
import { Deployment } from '../test/support/deployment.js';
import { until } from '../test/support/processes.js';
import { timeBareCopy } from './bare-copy.js';
import { interleaved } from './workload.js';

const PLAIN_EVENTS = 5000;

export interface Workload {
  seed: number;
  events: number;
  sessions: number;
}

/** Events a second, by contender. */
export type Rates = Record<
  'causelog' | 'plain consumer' | 'bare COPY, same indexes' | 'bare COPY, no indexes' | 'causelog verify',
  number
>;

/** Returns the tokens that it sent. */
async function fillTopic(server: Deployment, topic: string, { seed, events, sessions }: Workload): Promise<number> {
  const broker = new Broker(readSettings(server.env));
  const schemaId = await new Registry(server.env.CAUSELOG_REGISTRY_URL!).register(topic);
  let tokens = 0;
  let batch: Outgoing[] = [];
  for (const event of interleaved(seed, events, sessions)) {
    tokens += (event.input_tokens ?? 0) + (event.output_tokens ?? 0);
    if (batch.push({ key: event.session_id, value: encodeEvent(schemaId, event) }) < 1000) continue;
    await broker.produce(topic, batch);
    batch = [];
  }
  await broker.produce(topic, batch);
  await broker.close();
  return tokens;
}

async function timePlainConsumer(services: Record<string, string>, topic: string): Promise<number> {
  const place = await new Deployment(services).open([]);
  try {
    const script = fileURLToPath(new URL('plain-consumer.js', import.meta.url));
    const { stdout } = await promisify(execFile)(process.execPath, [script, topic, String(PLAIN_EVENTS)], {
      env: place.env,
    });
    return Number(stdout.trim().split('\n').at(-1));
  } finally {
    await place.close();
  }
}

/** One round: all contenders take the same events, one after another. */
export async function drainBacklog(
  services: Record<string, string>,
  workload: Workload,
  nodeFlags: string[],
): Promise<Rates> {
  const { events } = workload;
  const server = await new Deployment(services, { CAUSELOG_SEAL_EVERY: undefined }).open(['api', 'jobs']);
  try {
    const { topic } = await server.get('/api/v1/connect');
    const tokens = await fillTopic(server, topic, workload);
    await server.sql('CHECKPOINT');

    // Ready means that it has been given its partitions, and has read nothing yet.
    await server.start('ingest', {}, [...APP_NODE_FLAGS, ...nodeFlags]);
    let began = performance.now();
    // Asking more often would take a noticeable share of two cores.
    await until(async () => (await server.get('/api/v1/status')).pending === 0, 'the backlog to drain', 200);
    const causelog = (events * 1000) / (performance.now() - began);

    await server.sealed();
    await server.stop('ingest');
    await server.stop('jobs');
    const stored = (await server.all('/api/v1/sessions')).reduce((sum, session) => sum + session.event_count, 0);
    const counted = (await server.get('/api/v1/metrics/tokens')).data[0].value;
    if (stored !== events || counted !== tokens)
      throw new Error(`Stored ${stored} of ${events} events, and ${counted} of ${tokens} tokens`);
    began = performance.now();
    const verified = await server.cli(['verify']);
    if (verified.code !== 0) throw new Error(verified.stdout + verified.stderr);
    const verify = (events * 1000) / (performance.now() - began);

    const url = server.env.CAUSELOG_DATABASE_URL!;
    return {
      causelog,
      'plain consumer': await timePlainConsumer(services, topic),
      'bare COPY, same indexes': events / (await timeBareCopy(url, true)),
      'bare COPY, no indexes': events / (await timeBareCopy(url, false)),
      'causelog verify': verify,
    };
  } finally {
    await server.close();
  }
}
