import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { Server } from '@nestjs/microservices';
import type { CustomTransportStrategy } from '@nestjs/microservices';
import type { Kafka } from 'kafkajs';
import { lastValueFrom } from 'rxjs';
import { BatchConsumer } from './batch-consumer.js';
import type { Batch, Outcome, Subscription } from './batch-consumer.js';

/** The `@EventPattern` of the handler that takes every `Batch`, and answers with an `Outcome`. */
export const KAFKA_BATCH = 'kafka.batch';

const WATCH_MS = 1000;

/** A Nest transport that hands over whole batches; Nest's own Kafka transport hands over one message at a time. */
export class KafkaBatchServer extends Server implements CustomTransportStrategy {
  protected override readonly logger = new Logger('Ingest');
  private consumer: BatchConsumer | null = null;
  private readonly closing = new AbortController();
  private watching = Promise.resolve();

  constructor(
    private readonly kafka: Kafka,
    private readonly subscription: Subscription,
  ) {
    super();
  }

  get isConsuming(): boolean {
    return this.consumer?.isAssigned ?? false;
  }

  listen(started: () => void): void {
    this.watching = this.watch();
    started();
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.watching;
    await this.consumer?.stop();
  }

  on(): void {
    throw new Error('This transport has no status events');
  }

  unwrap<T>(): T {
    return this.kafka as T;
  }

  /** Keeps one live consumer on the current topics, whatever ends the last one. */
  private async watch(): Promise<void> {
    const { signal } = this.closing;
    while (!signal.aborted) {
      try {
        const topics = await this.subscription.topics();
        if (this.consumer?.serves(topics)) await this.consumer.checkOffsets();
        else await this.replaceConsumer(topics);
      } catch (error) {
        this.logger.warn(`Waiting to consume: ${(error as Error).message}`);
      }
      await sleep(WATCH_MS, null, { signal }).catch(() => null);
    }
  }

  private async replaceConsumer(topics: string[]): Promise<void> {
    await this.consumer?.stop();
    this.consumer = new BatchConsumer(this.kafka, this.subscription, topics, (batch) => this.handle(batch));
    await this.consumer.start();
  }

  private async handle(batch: Batch): Promise<Outcome> {
    // A handler that throws still resolves, with an observable. Only subscribing shows the failure.
    const result: unknown = await this.getHandlerByPattern(KAFKA_BATCH)!(batch);
    return (await lastValueFrom(this.transformToObservable(result))) as Outcome;
  }
}
