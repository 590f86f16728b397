import { setTimeout as sleep } from 'node:timers/promises';
import { MIB } from '../settings.js';
import { warn } from '../warn.js';
import type { Transport } from './http.js';
import type { Producer } from './producer.js';
import type { Spill } from './spill.js';

const BATCH_CHARACTERS = MIB / 2;
const MAX_HELD_CHARACTERS = 8 * MIB;
const [FIRST_RETRY_MS, LONGEST_RETRY_MS] = [200, 10_000];
/** While nothing gets through, this is as long as an event waits in memory, where a kill would lose it. */
const SPILL_EVERY_MS = 1000;

interface Batch {
  lines: string[];
  characters: number;
  createdAt: number;
}

/** Holds each line in memory or on disk until it is delivered, or else has it counted as lost. */
export class Outbox {
  private readonly batches = new Set<Batch>();
  private filling: Batch | undefined;
  private sending: Batch | undefined;
  private characters = 0;
  private isDelivering = false;
  private failures = 0;
  private retryMs = FIRST_RETRY_MS;
  private retryAt = 0;

  constructor(
    private readonly transport: Transport,
    private readonly spill: Spill,
    private readonly producer: Producer,
  ) {}

  add(line: string): void {
    if (this.filling && this.filling.characters + line.length > BATCH_CHARACTERS) this.filling = undefined;
    if (!this.filling) this.batches.add((this.filling = { lines: [], characters: 0, createdAt: performance.now() }));
    this.filling.lines.push(line);
    this.filling.characters += line.length;
    this.characters += line.length;
    if (this.characters <= MAX_HELD_CHARACTERS) return;
    for (const batch of this.batches) {
      const mayWait = batch === this.sending || this.characters <= MAX_HELD_CHARACTERS || this.batches.size === 1;
      if (!mayWait) this.spillOrLose(batch);
    }
  }

  /** Sends all that waits, unless that is under way or it is too soon after a failure. */
  async deliver(): Promise<void> {
    for (const batch of this.batches) {
      if (performance.now() - batch.createdAt < SPILL_EVERY_MS) break;
      if (batch !== this.sending && !this.trySpill(batch)) break;
    }
    if (this.isDelivering || performance.now() < this.retryAt) return;
    this.isDelivering = true;
    try {
      // In turns, so that neither new events nor old ones hold the others up.
      do {
        await this.sendBatch();
        await this.sendSpilled();
        this.addReports();
      } while (this.batches.size > 0 || !this.spill.isEmpty);
      this.retryMs = FIRST_RETRY_MS;
    } catch (error) {
      warn('cannot deliver events, and will keep them and try again', error);
      this.failures++;
      this.retryAt = performance.now() + this.retryMs * (0.5 + Math.random() / 2);
      this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS);
    }
    this.sending = undefined;
    this.isDelivering = false;
  }

  /** Gives up after a few failures in a row, so that a server that is down does not hold up every exit. */
  async flush(timeoutMs: number): Promise<boolean> {
    const deadline = performance.now() + timeoutMs;
    const lastFailure = this.failures + 3;
    this.retryAt = 0;
    this.retryMs = FIRST_RETRY_MS;
    // Sending may itself lose events, and the reports of that belong to this flush too.
    for (let round = 0; round < 2; round++) {
      this.addReports();
      const waiting = [...this.batches];
      while (waiting.some((batch) => this.batches.has(batch)) || !this.spill.isEmpty) {
        if (this.failures >= lastFailure || performance.now() >= deadline) return false;
        void this.deliver();
        await sleep(2);
      }
    }
    return true;
  }

  /** Leaves the rest for a later process. */
  close(): void {
    for (const batch of this.batches) this.spillOrLose(batch);
    const reports = this.producer.takeReports();
    if (reports.length > 0) this.spill.put(reports, true);
  }

  private addReports(): void {
    for (const report of this.producer.takeReports()) this.add(report);
  }

  private async sendBatch(): Promise<void> {
    const [batch] = this.batches;
    if (!batch) return;
    if (batch === this.filling) this.filling = undefined;
    this.sending = batch;
    await this.send(batch.lines);
    this.forget(batch);
  }

  private async sendSpilled(): Promise<void> {
    const file = this.spill.oldest();
    if (!file) return;
    await this.send(file.lines);
    this.spill.remove(file.name);
  }

  private async send(lines: string[]): Promise<void> {
    const refusals = await this.transport(lines);
    if (refusals.length > 0) warn('an event was refused, and is counted as missing', refusals[0]!.reason);
    this.producer.lose(
      refusals.flatMap(({ index }) => lines[index] ?? []),
      'refused',
    );
  }

  private trySpill(batch: Batch): boolean {
    const isSpilled = this.spill.put(batch.lines);
    if (isSpilled) this.forget(batch);
    return isSpilled;
  }

  private spillOrLose(batch: Batch): void {
    if (this.trySpill(batch)) return;
    warn('there is no room left for events that wait, so some are dropped');
    this.producer.lose(batch.lines, 'no room');
    this.forget(batch);
  }

  private forget(batch: Batch): void {
    if (batch === this.filling) this.filling = undefined;
    if (this.batches.delete(batch)) this.characters -= batch.characters;
  }
}
