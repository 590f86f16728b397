import { once } from 'node:events';
import { stringifyJson, textBytes, toJsonEvent } from '#lib/events';
import type { Placed } from '#lib/formats';
import type { ApiClient } from '../api-client.js';
import { plain } from '../terminal.js';

export interface Destination {
  add(placed: Placed): Promise<void>;
  /** Returns once everything added has been taken or refused. */
  finish(): Promise<void>;
}

/** Told of each event once its fate is known. */
export type Receipts = (placed: Placed, refusal?: string) => void;

const BATCH_EVENTS = 2000;
const BATCH_BYTES = 2 * 1024 * 1024;

/** Sends in batches, and lets the next be read while one is on its way. */
export class Server implements Destination {
  private batch: Placed[] = [];
  private bytes = 0;
  private sending: Promise<void> = Promise.resolve();

  constructor(
    private readonly api: ApiClient,
    private readonly receipts: Receipts,
  ) {}

  async add(placed: Placed): Promise<void> {
    this.batch.push(placed);
    this.bytes += textBytes(placed.event);
    if (this.batch.length >= BATCH_EVENTS || this.bytes >= BATCH_BYTES) await this.flush();
  }

  async finish(): Promise<void> {
    await this.flush();
    await this.sending;
  }

  private async flush(): Promise<void> {
    await this.sending;
    const { batch } = this;
    if (batch.length === 0) return;
    this.batch = [];
    this.bytes = 0;
    this.sending = this.api.sendEvents(batch.map(({ event }) => event)).then(({ rejected }) => {
      const refusals = new Map(rejected.map(({ index, reason }) => [index, reason]));
      batch.forEach((placed, index) => this.receipts(placed, refusals.get(index)));
    });
    // A failure is thrown by the next flush.
    this.sending.catch(() => {});
  }
}

/** Prints events as JSON Lines. */
export class Printer implements Destination {
  constructor(private readonly receipts: Receipts) {}

  async add(placed: Placed): Promise<void> {
    this.receipts(placed);
    const fields = Object.entries(toJsonEvent(placed.event)).filter(([, value]) => value !== null);
    // The escapes that `plain` writes are JSON's own, and cover the controls that JSON lets through.
    if (!process.stdout.write(`${plain(stringifyJson(Object.fromEntries(fields)))}\n`))
      await once(process.stdout, 'drain');
  }

  async finish(): Promise<void> {}
}
