import { setImmediate as breathe } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { InvalidEvent } from '#lib/events';
import type { AuditEvent, Via, Receipt } from '#lib/events';
import { admitter, BATCH_EVENTS, Channel } from '#lib/recorder';
import type { Project } from '#lib/store';

/** Takes events from any route. */
@Injectable()
export class Intake {
  constructor(private readonly channel: Channel) {}

  /** Resolves once the good events are durable. An `InvalidEvent` in the list stands for an item that could not be read. */
  async take(project: Project, items: Iterable<unknown>, via: Via): Promise<Receipt> {
    const admit = admitter(project);
    const receipt: Receipt = { accepted: 0, rejected: [] };
    let batch: AuditEvent[] = [];
    let index = 0;
    for (const item of items) {
      try {
        if (item instanceof InvalidEvent) throw item;
        batch.push(admit(item));
        receipt.accepted++;
      } catch (error) {
        if (!(error instanceof InvalidEvent || error instanceof RangeError)) throw error;
        receipt.rejected.push({
          index,
          reason: error instanceof RangeError ? 'the event is nested too deeply' : (error as Error).message,
        });
      }
      if (++index % BATCH_EVENTS > 0) continue;
      await (batch.length > 0 ? this.channel.send(project, batch, via) : breathe());
      batch = [];
    }
    if (batch.length > 0) await this.channel.send(project, batch, via);
    return receipt;
  }
}
