import { SERVICE_PREFIX, SERVICE_SESSION } from '#lib/events';
import type { Keyring } from '#lib/keyring';
import { hashEvent, rootOf, splitHashes } from '#lib/ledger';
import type { Checkpoint } from '#lib/ledger';
import { ERASURE, EXPIRY } from '#lib/recorder';
import { entryOf, hasTrueMac, isInLog } from '#lib/sealing';
import { readEvents } from '#lib/store';
import type { Project, SegmentRow, Sql, StoredEvent } from '#lib/store';

/** What the ledger says has been erased or has expired. Only entries that are proved to be ours count. */
export class Forgotten {
  readonly erased = new Set<string>();
  /** By session, the number below which events have expired. */
  readonly expired = new Map<string, number>();
  private nextNumber = 0;

  constructor(
    private readonly project: Project,
    private readonly keyring: Keyring,
  ) {}

  /** Call this in each snapshot, so that an erasure made while verifying raises no false alarm. */
  async refresh(sql: Sql, checkpoint: Checkpoint | null): Promise<void> {
    const [audit] = await sql.query<{ key: number; next_number: number }>(
      'SELECT key, next_number FROM sessions WHERE project_id = $1 AND session_id = $2',
      [this.project.id, SERVICE_SESSION],
    );
    if (!audit || audit.next_number === this.nextNumber) return;
    const types = [ERASURE, EXPIRY].map((type) => SERVICE_PREFIX + type);
    const selection = 'SELECT * FROM events WHERE session_key = $1 AND number >= $2 AND event_type = ANY($3)';
    for (const entry of await readEvents(sql, selection, [audit.key, this.nextNumber, types], 'none')) {
      if (!(await this.isOurs(sql, entry, checkpoint))) continue;
      for (const { session_id, step_id: nextNumber } of entry.event.causes) {
        if (entry.event.event_type === types[0]) this.erased.add(session_id!);
        else this.expired.set(session_id!, Math.max(Number(nextNumber), this.expiredBefore(session_id!)));
      }
    }
    this.nextNumber = audit.next_number;
  }

  expiredBefore(sessionId: string): number {
    return this.expired.get(sessionId) ?? 0;
  }

  private async isOurs(sql: Sql, stored: StoredEvent, checkpoint: Checkpoint | null): Promise<boolean> {
    const [segment] = await sql.query<SegmentRow>('SELECT * FROM segments WHERE id = $1', [stored.segment_id]);
    // The service's acts are recorded one to a segment.
    if (!segment || stored.via !== 'service' || !leafOf(this.project, stored)?.equals(segment.root)) return false;
    const entry = entryOf(this.project, segment);
    return hasTrueMac(this.keyring, segment, entry) || isInLog(sql, this.project, segment, checkpoint);
  }
}

/** Null if the row is too mangled to have a leaf. */
export function leafOf(project: Project, stored: StoredEvent): Buffer | null {
  try {
    return hashEvent(project.name, stored);
  } catch {
    return null;
  }
}

export function leavesFit(segment: SegmentRow): boolean {
  return segment.leaves.length === 32 * segment.size && rootOf(splitHashes(segment.leaves)).equals(segment.root);
}
