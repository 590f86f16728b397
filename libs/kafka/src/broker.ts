import { setTimeout as sleep } from 'node:timers/promises';
import kafkajs from 'kafkajs';
import type { Admin, Kafka, Message, Producer } from 'kafkajs';
import { LRUCache } from 'lru-cache';
import type { Micros } from '#lib/events';
import type { Settings } from '#lib/settings';
import { kafkaClient } from './client.js';

/** An event of 16 MiB with its Avro framing fits. */
const MESSAGE_BYTES = 20 * 1024 * 1024;
const REQUEST_BYTES = 4 * 1024 * 1024;
const RECORD_OVERHEAD_BYTES = 100;

export interface Outgoing extends Message {
  key: Buffer | string | null;
  value: Buffer | null;
}

export interface PartitionRange {
  partition: number;
  low: number;
  high: number;
}

/** Topics and producing. Connections are made on first use, so a process can start while Kafka is down. */
export class Broker {
  readonly kafka: Kafka;
  private readonly admin: Admin;
  private readonly producer: Producer;
  private readonly once = new LRUCache<string, string, () => Promise<string | void>>({
    max: 100_000,
    fetchMethod: async (_key, _stale, { context }) => (await context()) ?? '',
  });

  constructor(private readonly settings: Settings) {
    this.kafka = kafkaClient(settings);
    this.admin = this.kafka.admin();
    // Its idempotent producer can lose a message after failed retries. Event ids remove repeats instead.
    this.producer = this.kafka.producer({
      idempotent: false,
      allowAutoTopicCreation: false,
      createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    });
  }

  async clusterId(): Promise<string> {
    return (await (await this.connectedAdmin()).describeCluster()).clusterId;
  }

  async ensureTopic(topic: string, keep: Micros | 'for ever'): Promise<void> {
    await this.once.fetch(`topic ${topic}`, {
      context: () => this.createTopic(topic, keep === 'for ever' ? -1 : Number(keep / 1000n)),
    });
  }

  async ranges(topic: string): Promise<PartitionRange[]> {
    const offsets = await (await this.connectedAdmin()).fetchTopicOffsets(topic);
    return offsets.map(({ partition, low, high }) => ({ partition, low: Number(low), high: Number(high) }));
  }

  /** Resolves once every replica in sync has the records. */
  async produce(topic: string, records: Outgoing[]): Promise<void> {
    await this.once.fetch('producer', { context: () => this.producer.connect() });
    const requests: Outgoing[][] = [];
    let room = 0;
    for (const record of records) {
      const bytes = (record.value?.length ?? 0) + (record.key?.length ?? 0) + RECORD_OVERHEAD_BYTES;
      if (bytes > room) {
        requests.push([]);
        room = REQUEST_BYTES;
      }
      requests.at(-1)!.push(record);
      room -= bytes;
    }
    for (const messages of requests) await this.producer.send({ topic, acks: -1, messages });
  }

  async close(): Promise<void> {
    await Promise.all([this.admin.disconnect(), this.producer.disconnect()]);
  }

  private async connectedAdmin(): Promise<Admin> {
    await this.once.fetch('admin', { context: () => this.admin.connect() });
    return this.admin;
  }

  private async createTopic(topic: string, retentionMs: number): Promise<void> {
    const admin = await this.connectedAdmin();
    // An operator may have made the topic, and given us no right to.
    if ((await admin.listTopics()).includes(topic)) return;
    const replicas = this.settings.kafka_replicas ?? Math.min(3, (await admin.describeCluster()).brokers.length);
    const config = {
      'max.message.bytes': MESSAGE_BYTES,
      'retention.ms': retentionMs,
      'min.insync.replicas': Math.max(1, replicas - 1),
      // Kafka's copy must age by the broker's clock, whatever times producers set.
      'message.timestamp.type': 'LogAppendTime',
      // Kafka deletes only whole files, so a record outlives its retention by up to this.
      'segment.ms': 3_600_000,
    };
    const configEntries = Object.entries(config).map(([name, value]) => ({ name, value: String(value) }));
    const numPartitions = this.settings.kafka_partitions;
    // On KRaft kafkajs's own wait for leaders fails, so we poll.
    await admin.createTopics({
      waitForLeaders: false,
      topics: [{ topic, numPartitions, replicationFactor: replicas, configEntries }],
    });
    for (let tries = 0; tries < 50; tries++) {
      if (await this.ranges(topic).catch(() => null)) return;
      await sleep(100);
    }
  }
}
