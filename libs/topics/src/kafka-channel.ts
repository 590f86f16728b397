import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable } from '@nestjs/common';
import { encodeEvent } from '#lib/avro';
import type { AuditEvent, Via } from '#lib/events';
import type { PartitionRange } from '#lib/kafka';
import { Keyring } from '#lib/keyring';
import { Channel, ChannelUnavailable } from '#lib/recorder';
import type { KafkaAddress } from '#lib/recorder';
import { required, SETTINGS } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { Database } from '#lib/store';
import type { Project } from '#lib/store';
import { storedOffsets } from './offsets.js';
import { stamp } from './stamp.js';
import { Topics } from './topics.js';
import type { Topic } from './topics.js';

const CATCH_UP_MS = 30_000;

/** The records in `ranges` that are not recorded. The ranges were read either before the offsets, or afterwards. */
function backlog(stored: Map<number, number>, ranges: PartitionRange[], read: 'before' | 'afterwards'): number {
  let waiting = 0;
  for (const { partition, low, high } of ranges) {
    const next = stored.get(partition) ?? low;
    if (next <= high) waiting += high - Math.max(next, low);
    // An offset past a later end belongs to a topic that has been deleted and made again.
    else if (read === 'afterwards') waiting += high - low;
  }
  return waiting;
}

/** The cluster's channel. */
@Injectable()
export class KafkaChannel extends Channel {
  constructor(
    private readonly topics: Topics,
    private readonly database: Database,
    private readonly keyring: Keyring,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {
    super();
  }

  send(project: Project, events: AuditEvent[], via: Via): Promise<void> {
    const keys = this.keyring.current();
    return this.using(project, ({ name, schemaId }) => {
      const records = events.map((event) => {
        const value = encodeEvent(schemaId, event);
        return { key: event.session_id, value, headers: stamp(keys, name, via, value) };
      });
      return this.topics.broker.produce(name, records);
    });
  }

  resend(project: Project, key: Buffer | null, value: Buffer | null): Promise<void> {
    return this.using(project, ({ name }) => this.topics.broker.produce(name, [{ key, value }]));
  }

  pending(project: Project): Promise<number> {
    return this.using(project, async (topic) => {
      const stored = await storedOffsets(this.database, project, topic);
      return backlog(stored, await this.topics.broker.ranges(topic.name), 'afterwards');
    });
  }

  catchUp(project: Project): Promise<void> {
    return this.using(project, async (topic) => {
      const ranges = await this.topics.broker.ranges(topic.name);
      for (const deadline = Date.now() + CATCH_UP_MS; Date.now() < deadline; await sleep(100)) {
        if (backlog(await storedOffsets(this.database, project, topic), ranges, 'before') === 0) return;
      }
      throw new Error('earlier events are still waiting to be recorded');
    });
  }

  address(project: Project): Promise<KafkaAddress> {
    const { settings } = this;
    const registry = new URL(settings.registry_public_url ?? required(settings, 'registry_url'));
    return this.using(project, async ({ name }) => ({
      kafka_brokers: settings.kafka_public_brokers ?? required(settings, 'kafka_brokers'),
      // Without the service's own credentials.
      registry_url: registry.origin + registry.pathname.replace(/\/$/, ''),
      topic: name,
    }));
  }

  private async using<T>(project: Project, work: (topic: Topic) => Promise<T>): Promise<T> {
    try {
      return await work(await this.topics.of(project));
    } catch (cause) {
      throw new ChannelUnavailable(`The way through Kafka is not clear just now: ${(cause as Error).message}`, {
        cause,
      });
    }
  }
}
