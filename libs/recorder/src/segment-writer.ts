import { randomUUID } from 'node:crypto';
import { textLength, withoutText } from '#lib/events';
import type { AuditEvent, Micros, Recorded, Via } from '#lib/events';
import type { Generation } from '#lib/keyring';
import { commitToText, hashEvent, hashMessage, hashSegment, hashSpans, rootOf } from '#lib/ledger';
import type { Span } from '#lib/ledger';
import { CopyRows, messageKey, tables } from '#lib/store';
import type { MessageRow, Project, SessionRow, Sql } from '#lib/store';

/** Turns a batch's new events into rows and ledger leaves. A session's events must be added one after another. */
export class SegmentWriter {
  private readonly id = randomUUID();
  private readonly leaves: Buffer[] = [];
  private readonly spans: Span[] = [];
  private readonly events = new CopyRows(tables.events);
  private readonly contents = new CopyRows(tables.contents);
  private readonly messages = new Map<string, MessageRow>();

  constructor(
    private readonly project: Project,
    private readonly received_at: Micros,
  ) {}

  add(session: SessionRow, number: number, event: AuditEvent, via: Via): Recorded {
    const { received_at } = this;
    const { project_id, key: session_key, salt } = session;
    const cache_hit = event.attributes.cache_hit === 'true';
    let commitment = null;
    if (salt === null) {
      event = withoutText(event);
    } else {
      const message_hashes = this.addMessages(session, event);
      const attributes = Object.keys(event.attributes).length > 0 ? event.attributes : null;
      commitment = commitToText(salt, event, message_hashes);
      this.contents.add({ project_id, session_key, number, received_at, attributes, message_hashes }, event);
    }
    const causes = event.causes.length > 0 ? event.causes : null;
    const leaf_index = this.leaves.length;
    this.events.add(
      {
        project_id,
        session_key,
        number,
        received_at,
        segment_id: this.id,
        leaf_index,
        text_length: textLength(event),
        via,
        cache_hit,
        commitment,
        causes,
      },
      event,
    );

    const recorded = { event, number, received_at, via, cache_hit, commitment };
    this.leaves.push(hashEvent(this.project.name, recorded));
    const span = this.spans.at(-1);
    if (span?.[0] === session.session_id) span[2]++;
    else this.spans.push([session.session_id, number, 1]);
    return recorded;
  }

  async write(sql: Sql, keys: Generation): Promise<void> {
    const { id, received_at, spans, leaves } = this;
    if (leaves.length === 0) return;
    await sql.copy(this.events);
    await sql.copy(this.contents);
    await this.writeMessages(sql);
    const head = { id, received_at, size: leaves.length, root: rootOf(leaves), spans_hash: hashSpans(spans) };
    const mac = keys.mac('segment', hashSegment(this.project.name, head));
    const row = {
      ...head,
      project_id: this.project.id,
      log_index: null,
      key_id: keys.id,
      mac,
      spans,
      leaves: Buffer.concat(leaves),
    };
    await sql.copy(new CopyRows(tables.segments, [row]));
  }

  private addMessages({ project_id, key: session_key, salt }: SessionRow, { messages }: AuditEvent): Buffer | null {
    if (messages === null) return null;
    const hashes = messages.map((message) => {
      const hash = hashMessage(salt!, message);
      const key = messageKey(session_key, hash);
      if (!this.messages.has(key)) this.messages.set(key, { project_id, session_key, hash, ...message });
      return hash;
    });
    return Buffer.concat(hashes);
  }

  /** Agents resend their history with every call, so most messages are stored already. */
  private async writeMessages(sql: Sql): Promise<void> {
    if (this.messages.size === 0) return;
    const rows = [...this.messages.values()];
    const absent = await sql.query<{ at: number }>(
      `SELECT at FROM unnest($1::bigint[], $2::bytea[]) WITH ORDINALITY AS k (key, hash, at)
       WHERE NOT EXISTS (SELECT FROM messages WHERE session_key = k.key AND hash = k.hash OFFSET 0)`,
      [rows.map((row) => row.session_key), rows.map((row) => row.hash)],
    );
    await sql.copy(
      new CopyRows(
        tables.messages,
        absent.map(({ at }) => rows[at - 1]!),
      ),
    );
  }
}
