import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import type { Consumer, EachBatchPayload, Kafka, KafkaMessage } from 'kafkajs';
import pLimit from 'p-limit';

export type IncomingRecord = Pick<KafkaMessage, 'offset' | 'key' | 'value' | 'headers'>;

/** Records of one partition. The handler stores `next` as the partition's offset, in the records' own transaction. */
export interface Batch {
  topic: string;
  partition: number;
  records: IncomingRecord[];
  /** The offset that was stored last. If the store holds less, it has been restored from a backup. */
  stored: number;
  next: number;
}

export type Outcome = 'recorded' | 'rewind';

export interface Subscription {
  groupId: string;
  batchRecords: number;
  topics(): Promise<string[]>;
  /** By partition, the stored offsets. They, not the group's, say where to read. */
  offsets(topic: string): Promise<Map<number, number>>;
}

interface Lane {
  topic: string;
  partition: number;
  stored: number;
  /** Settles when all that was handed over has been recorded. */
  idle: Promise<void>;
}

/** Node decodes one batch while PostgreSQL loads another. */
const CONCURRENT_BATCHES = 3;
const MIB = 1024 * 1024;
const HEARTBEAT_MS = 1000;

/** One membership of the consumer group. It fetches the next records while the last are being recorded. */
export class BatchConsumer {
  private readonly logger = new Logger('Ingest');
  private readonly consumer: Consumer;
  private readonly limit = pLimit(CONCURRENT_BATCHES);
  private lanes = new Map<string, Lane>();
  private assignment: Record<string, number[]> | null = null;
  private aligning = Promise.resolve();
  private isAlive = true;

  constructor(
    kafka: Kafka,
    private readonly subscription: Subscription,
    private readonly topics: string[],
    private readonly handle: (batch: Batch) => Promise<Outcome>,
  ) {
    this.consumer = kafka.consumer({
      groupId: subscription.groupId,
      allowAutoTopicCreation: false,
      sessionTimeout: 10_000,
      heartbeatInterval: HEARTBEAT_MS,
      maxWaitTimeInMs: 500,
      metadataMaxAge: 30_000,
      maxBytesPerPartition: 4 * MIB,
      maxBytes: 24 * MIB,
      // The transport replaces a dead consumer, also after the faults that kafkajs would give up on.
      retry: { retries: 5, restartOnFailure: async () => false },
    });
    const { CRASH, END_BATCH_PROCESS, GROUP_JOIN } = this.consumer.events;
    this.consumer.on(CRASH, ({ payload }) => {
      this.isAlive = false;
      this.logger.warn(`The consumer stopped and will be replaced: ${payload.error.message}`);
    });
    this.consumer.on(GROUP_JOIN, ({ payload }) => {
      this.assignment = payload.memberAssignment;
      this.align();
    });
    // Transaction markers and aborted records are never handed over, but the stored offset must pass them.
    this.consumer.on(END_BATCH_PROCESS, ({ payload: { topic, partition, batchSize, lastOffset } }) => {
      const lane = this.lanes.get(`${topic} ${partition}`);
      if (lane && batchSize === 0) this.enqueue(lane, [], Number(lastOffset) + 1);
    });
  }

  get isAssigned(): boolean {
    return this.isAlive && this.assignment !== null;
  }

  serves(topics: string[]): boolean {
    return this.isAlive && this.topics.join() === topics.join();
  }

  async start(): Promise<void> {
    try {
      await this.consumer.connect();
      await this.consumer.subscribe({ topics: this.topics, fromBeginning: true });
      await this.consumer.run({
        autoCommit: false,
        eachBatchAutoResolve: false,
        eachBatch: (payload) => this.take(payload),
      });
    } catch (error) {
      this.isAlive = false;
      throw error;
    }
  }

  async stop(): Promise<void> {
    this.isAlive = false;
    await this.drain();
    await this.consumer.disconnect();
  }

  /** Notices a restored database on partitions where nothing new arrives. */
  async checkOffsets(): Promise<void> {
    for (const topic of Object.keys(this.assignment ?? {})) {
      const known = [...this.lanes.values()].filter((lane) => lane.topic === topic).map((lane) => ({ ...lane }));
      const offsets = await this.subscription.offsets(topic);
      if (known.some(({ partition, stored }) => (offsets.get(partition) ?? 0) < stored)) return this.align();
    }
  }

  /** Drops what has been fetched, and reads on from the stored offsets. */
  private align(): void {
    if (!this.isAlive) return;
    const all = this.topics.map((topic) => ({ topic }));
    this.consumer.pause(all);
    const drained = this.drain();
    const lanes = this.lanes;
    const isCurrent = (): boolean => this.isAlive && this.lanes === lanes;
    this.aligning = drained.then(() =>
      this.untilDone(isCurrent, async () => {
        const assigned = Object.entries(this.assignment!);
        const offsets = await Promise.all(assigned.map(([topic]) => this.subscription.offsets(topic)));
        if (!isCurrent()) return;
        assigned.forEach(([topic, partitions], at) => {
          for (const partition of partitions) {
            const stored = offsets[at]!.get(partition) ?? 0;
            lanes.set(`${topic} ${partition}`, { topic, partition, stored, idle: Promise.resolve() });
            // An offset that Kafka no longer has falls back to its earliest.
            this.consumer.seek({ topic, partition, offset: String(stored) });
          }
        });
        this.consumer.resume(all);
      }),
    );
  }

  private async drain(): Promise<void> {
    const busy = [this.aligning, ...[...this.lanes.values()].map((lane) => lane.idle)];
    this.lanes = new Map();
    await Promise.all(busy);
  }

  private async take({ batch, resolveOffset, heartbeat, isStale }: EachBatchPayload): Promise<void> {
    const lane = this.lanes.get(`${batch.topic} ${batch.partition}`);
    if (!lane) return;
    // kafkajs sends no heartbeat by itself while a handler waits.
    const beat = setInterval(() => heartbeat().catch(() => null), HEARTBEAT_MS);
    await lane.idle;
    clearInterval(beat);
    if (isStale() || !this.isOpen(lane)) return;
    const { messages } = batch;
    const size = Math.ceil(messages.length / Math.ceil(messages.length / this.subscription.batchRecords));
    for (let from = 0; from < messages.length; from += size) {
      const next = Number(messages[from + size]?.offset ?? Number(batch.lastOffset()) + 1);
      this.enqueue(lane, messages.slice(from, from + size), next);
    }
    resolveOffset(batch.lastOffset());
  }

  private isOpen(lane: Lane): boolean {
    return this.lanes.get(`${lane.topic} ${lane.partition}`) === lane;
  }

  private enqueue(lane: Lane, records: IncomingRecord[], next: number): void {
    const { topic, partition } = lane;
    const record = async (): Promise<void> => {
      if (!this.isOpen(lane)) return;
      if ((await this.handle({ topic, partition, records, stored: lane.stored, next })) === 'rewind')
        return this.align();
      lane.stored = next;
      // Only for tools that watch the group's lag.
      this.consumer.commitOffsets([{ topic, partition, offset: String(next) }]).catch(() => null);
    };
    lane.idle = lane.idle.then(() =>
      this.untilDone(
        () => this.isOpen(lane),
        () => this.limit(record),
      ),
    );
  }

  private async untilDone(isWanted: () => boolean, work: () => Promise<void>): Promise<void> {
    for (let wait = 100; isWanted(); wait = Math.min(wait * 2, 3000)) {
      try {
        return await work();
      } catch (error) {
        this.logger.warn(`Trying again: ${(error as Error).message}`);
        await sleep(wait);
      }
    }
  }
}
