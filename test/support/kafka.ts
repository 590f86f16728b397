import kafkajs from 'kafkajs';
import type { Message, ProducerConfig } from 'kafkajs';
import { afterAll } from 'vitest';
import { encodeEvent, Registry } from '#lib/avro';
import { readEvent } from '#lib/events';
import type { Deployment } from './deployment.js';

/** An agent's own Kafka client, which finds its way by `/api/v1/connect`. */
export async function connectAgent(server: Deployment, config: ProducerConfig = {}) {
  const { kafka_brokers: brokers, registry_url, topic } = await server.get('/api/v1/connect');
  const kafka = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING });
  const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner, ...config });
  await producer.connect();
  connected.push(producer);
  const schemaId = await new Registry(registry_url).register(topic);
  return {
    kafka,
    producer,
    topic: topic as string,
    registryUrl: registry_url as string,
    schemaId,
    record: (event: any, partition?: number): Message => ({
      key: event.session_id,
      value: encodeEvent(schemaId, readEvent(event)),
      partition,
    }),
    send: (messages: Message[], compression?: number) => producer.send({ topic, acks: -1, messages, compression }),
  };
}

const connected: { disconnect(): Promise<void> }[] = [];
afterAll(() => Promise.all(connected.map((producer) => producer.disconnect())));

/** Every record of a topic, up to its present end. */
export async function readTopic(kafka: kafkajs.Kafka, topic: string): Promise<kafkajs.KafkaMessage[]> {
  const admin = kafka.admin();
  await admin.connect();
  const total = (await admin.fetchTopicOffsets(topic)).reduce((sum, { high }) => sum + Number(high), 0);
  await admin.disconnect();
  const consumer = kafka.consumer({ groupId: `reader-${Date.now()}`, maxWaitTimeInMs: 100 });
  const messages: kafkajs.KafkaMessage[] = [];
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  await new Promise((resolve) => {
    void consumer.run({ eachMessage: async ({ message }) => void (messages.push(message) >= total && resolve(null)) });
  });
  await consumer.disconnect();
  return messages;
}
