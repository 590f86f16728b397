import { randomUUID } from 'node:crypto';
import { Logger } from '@nestjs/common';
import { deliveries } from '#lib/store';
import type { Database, Delivery, Project, Sql } from '#lib/store';

/** Sends one message, or throws. The id stays the same over retries. */
export type Sender = (id: string, body: string) => Promise<void>;
export type OutboxChannel = 'alert-webhook' | 'checkpoint-webhook' | 'checkpoint-topic';

const KEEP_DELIVERED = '7 days';
/** Longer than a send may take. If its worker dies, a delivery falls due again after this. */
const LEASE = '20 seconds';
const MAX_WAIT_MS = 10 * 60_000;

/** Messages wait in PostgreSQL, written with the change that they tell of, so no crash or wiped Redis loses one. */
export class Outbox {
  private readonly logger = new Logger('Outbox');

  constructor(
    private readonly database: Database,
    private readonly senders: Partial<Record<OutboxChannel, Sender>>,
  ) {}

  get channels(): OutboxChannel[] {
    return Object.keys(this.senders) as OutboxChannel[];
  }

  /** Does nothing if the channel is not set up. */
  async add(sql: Sql, project: Project, channel: OutboxChannel, body: string): Promise<void> {
    if (!this.senders[channel]) return;
    await sql.query(
      'INSERT INTO deliveries (id, project_id, channel, body, attempts, due_at) VALUES ($1, $2, $3, $4, 0, clock_timestamp())',
      [randomUUID(), project.id, channel, body],
    );
  }

  /** For a message that makes the channel's unsent ones needless. */
  async replace(sql: Sql, project: Project, channel: OutboxChannel, body: string): Promise<void> {
    if (!this.senders[channel]) return;
    await sql.query('DELETE FROM deliveries WHERE project_id = $1 AND channel = $2 AND delivered_at IS NULL', [
      project.id,
      channel,
    ]);
    await this.add(sql, project, channel, body);
  }

  /** Sends what is due, oldest first, until one fails. */
  async deliver(channel: OutboxChannel): Promise<void> {
    for (;;) {
      const [due] = await this.database.query<Pick<Delivery, 'id' | 'body' | 'attempts'>>(
        `UPDATE deliveries SET attempts = attempts + 1, due_at = now() + interval '${LEASE}' WHERE id = (
           SELECT id FROM deliveries WHERE delivered_at IS NULL AND due_at <= now() AND channel = $1
           ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
         RETURNING id, body, attempts`,
        [channel],
      );
      if (!due) return;
      const rows = this.database.repository(deliveries);
      try {
        await this.senders[channel]!(due.id, due.body);
        await rows.update(due.id, { delivered_at: new Date(), last_error: null });
      } catch (error) {
        const last_error = (error as Error).message;
        this.logger.warn(`A delivery to ${channel} failed and will be retried: ${last_error}`);
        await rows.update(due.id, {
          last_error,
          due_at: new Date(Date.now() + Math.min(500 * 2 ** due.attempts, MAX_WAIT_MS)),
        });
        return;
      }
    }
  }

  async prune(): Promise<void> {
    await this.database.query(`DELETE FROM deliveries WHERE delivered_at < now() - interval '${KEEP_DELIVERED}'`);
  }
}
