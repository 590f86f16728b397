import { Injectable } from '@nestjs/common';
import type { AuditEvent, Via } from '#lib/events';
import { Database } from '#lib/store';
import type { Project } from '#lib/store';
import { Channel, ChannelUnavailable } from './channel.js';
import type { KafkaAddress } from './channel.js';
import { BATCH_EVENTS, Recorder } from './recorder.js';
import type { Arrival } from './recorder.js';

interface Waiting {
  project: Project;
  arrivals: Arrival[];
  done: Promise<void>;
}

/** The embedded mode's channel. Requests that wait for the one connection share a transaction and its fsync. */
@Injectable()
export class DirectChannel extends Channel {
  private open: Waiting | null = null;

  constructor(
    private readonly database: Database,
    private readonly recorder: Recorder,
  ) {
    super();
  }

  async send(project: Project, events: AuditEvent[], via: Via): Promise<void> {
    for (let at = 0; at < events.length; at += BATCH_EVENTS) {
      await this.join(
        project,
        events.slice(at, at + BATCH_EVENTS).map((event) => ({ event, via })),
      );
    }
  }

  async resend(): Promise<void> {
    throw new ChannelUnavailable('Parked Kafka records can be replayed only in the cluster mode');
  }

  async pending(): Promise<number> {
    return 0;
  }

  async catchUp(): Promise<void> {}

  async address(): Promise<KafkaAddress> {
    return { kafka_brokers: null, registry_url: null, topic: null };
  }

  private join(project: Project, arrivals: Arrival[]): Promise<void> {
    const { open } = this;
    if (open?.project.id === project.id && open.arrivals.length + arrivals.length <= BATCH_EVENTS) {
      open.arrivals.push(...arrivals);
      return open.done;
    }
    const close = (): void => {
      if (this.open?.arrivals === arrivals) this.open = null;
    };
    const done = this.database
      .transaction((sql) => {
        close();
        return this.recorder.record(sql, project, arrivals);
      })
      .finally(close);
    this.open = { project, arrivals, done };
    return done;
  }
}
