import { createRequire } from 'node:module';
import type { Schema } from 'avsc';
import { MIB } from '../settings.js';
import type { Settings } from '../settings.js';
import schema from '../shared/audit-event.json' with { type: 'json' };
import { requestJson, TIMEOUT_MS } from './http.js';
import type { Refusal, Transport } from './http.js';

interface Addresses {
  kafka_brokers: string | string[] | null;
  registry_url: string;
  topic: string;
}

/** kafkajs polls an empty queue every millisecond. This thread's copy of it is not the agent's, and is ours to mend. */
function calmKafkajs(): void {
  const { prototype } = createRequire(import.meta.url)('kafkajs/src/network/requestQueue/index.js');
  const original = prototype.scheduleCheckPendingRequests;
  prototype.scheduleCheckPendingRequests = function (this: { pending: unknown[] }): unknown {
    return this.pending.length > 0 && original.call(this);
  };
}

let isCalm = false;

async function connect({ url, apiKey, kafka, kafkaConfig }: Settings): Promise<Transport> {
  const [{ default: avro }, { default: kafkajs }] = await Promise.all([import('avsc'), import('kafkajs')]).catch(() => {
    throw new Error('sending to Kafka needs two more packages: npm install kafkajs avsc');
  });
  if (!isCalm) calmKafkajs();
  isCalm = true;
  const where = await requestJson<Addresses | null>(`${url}/api/v1/connect`, apiKey);
  if (!where?.kafka_brokers) throw new Error(`${url} runs embedded and has no Kafka; unset CAUSELOG_KAFKA`);
  const { id } = await requestJson<{ id: number }>(
    `${where.registry_url.replace(/\/$/, '')}/subjects/${where.topic}-value/versions`,
    // A registry elsewhere must not see the key.
    new URL(where.registry_url).origin === new URL(url).origin ? apiKey : '',
    { type: 'application/vnd.schemaregistry.v1+json', body: JSON.stringify({ schema: JSON.stringify(schema) }) },
  );
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(id, 1);
  const type = avro.Type.forSchema(schema as Schema);

  const producer = new kafkajs.Kafka({
    brokers: String(typeof kafka === 'string' ? kafka : where.kafka_brokers).split(','),
    logLevel: kafkajs.logLevel.NOTHING,
    requestTimeout: TIMEOUT_MS,
    ...kafkaConfig,
  }).producer({ allowAutoTopicCreation: false, retry: { retries: 1 } });
  await producer.connect();

  return async (lines) => {
    const refused: Refusal[] = [];
    const messages = lines.flatMap((line, index) => {
      try {
        const event = JSON.parse(line);
        event.timestamp = Date.parse(event.timestamp) * 1000 + Number(event.timestamp.slice(-4, -1));
        const value = Buffer.concat([prefix, type.toBuffer(event)]);
        if (value.length <= 16 * MIB) return [{ key: event.session_id as string, value }];
        refused.push({ index, reason: 'it is larger than the limit of 16 MiB' });
      } catch {
        refused.push({ index, reason: 'it does not fit the Avro schema' });
      }
      return [];
    });
    await producer.send({ topic: where.topic, acks: -1, messages });
    return refused;
  };
}

export function kafkaTransport(settings: Settings): Transport {
  let send: Transport | undefined;
  return async (lines) => (send ??= await connect(settings))(lines);
}
