// A bundle is JSON Lines. docs/ledger.md is the specification.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { formatCheckpoint } from '#lib/ledger';
import type { Checkpoint } from '#lib/ledger';
import { time } from './strict.js';

const hash = z
  .base64()
  .length(44)
  .transform((text) => Buffer.from(text, 'base64'));
const count = z.int().min(0);

export const headLine = z.strictObject({
  type: z.literal('bundle'),
  version: z.literal(1),
  project: z.string(),
  checkpoint: z.string(),
});

export const sessionLine = z.strictObject({
  type: z.literal('session'),
  session_id: z.string(),
  first_number: count,
  end_number: count,
  salt: hash.nullable(),
});

export const segmentLine = z.strictObject({
  type: z.literal('segment'),
  id: z.string(),
  received_at: time,
  size: count,
  root: hash,
  spans_hash: hash,
  log_index: count,
  proof: z.array(hash),
});

export const eventLine = z.strictObject({
  type: z.literal('event'),
  event: z.custom<Record<string, unknown>>((value) => value instanceof Object),
  number: count,
  via: z.enum(['kafka', 'http', 'otlp', 'service']),
  cache_hit: z.boolean(),
  commitment: hash.nullable(),
  leaf_index: count,
  proof: z.array(hash),
});

export const manifestLine = z.strictObject({ type: z.literal('manifest'), note: z.string() });
export const anyLine = z.discriminatedUnion('type', [headLine, sessionLine, segmentLine, eventLine, manifestLine]);

export type SessionLine = z.input<typeof sessionLine>;
export type SegmentLine = z.input<typeof segmentLine>;
export type EventLine = z.input<typeof eventLine>;

export const base64 = (bytes: Buffer): string => bytes.toString('base64');

/** What the service signs to say that a bundle is whole: each session's range of numbers, as of a checkpoint. */
export class Manifest {
  sessions = 0;
  private readonly digest = createHash('sha256');

  add({ session_id, first_number, end_number, salt }: Omit<SessionLine, 'type' | 'salt'> & { salt: unknown }): void {
    this.sessions++;
    this.digest.update(
      `${base64(Buffer.from(session_id))} ${first_number} ${end_number} ${salt === null ? 'erased' : 'text'}\n`,
    );
  }

  /** Its first line keeps it from ever being taken for a checkpoint. */
  text(checkpoint: Checkpoint, scope: string): string {
    return `causelog bundle 1\n${formatCheckpoint(checkpoint)}${scope}\n${this.sessions} ${this.digest.copy().digest('base64')}\n`;
  }
}
