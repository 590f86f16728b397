import { Injectable } from '@nestjs/common';
import { now } from '#lib/events';
import type { AuditEvent, Recorded, Via } from '#lib/events';
import { Keyring } from '#lib/keyring';
import { tables } from '#lib/store';
import type { ConflictRow, Project, SessionRow, Sql } from '#lib/store';
import { derive } from './derive.js';
import { conflictWith, findStored } from './repeats.js';
import { SegmentWriter } from './segment-writer.js';
import { hasEvents, lockDerived, lockSessions } from './sessions.js';

/** An event that has been checked and redacted. */
export interface Arrival {
  event: AuditEvent;
  via: Via;
}

/** The most events to record in one transaction. */
export const BATCH_EVENTS = 6000;

@Injectable()
export class Recorder {
  constructor(private readonly keyring: Keyring) {}

  /** Records a batch within the caller's transaction. Recording an event again changes nothing. */
  async record(sql: Sql, project: Project, arrivals: Arrival[]): Promise<void> {
    if (arrivals.length === 0) return;
    const byId = new Map<string, Arrival[]>();
    for (const arrival of arrivals) {
      if (!byId.get(arrival.event.session_id)?.push(arrival)) byId.set(arrival.event.session_id, [arrival]);
    }
    await lockDerived(sql, project.id, 'shared');
    const sessions = await lockSessions(sql, project.id, [...byId.keys()]);
    const batch = new Map(sessions.map((session) => [session, byId.get(session.session_id)!]));
    const stored = await findStored(sql, batch);

    const received_at = now();
    const segment = new SegmentWriter(project, received_at);
    const fresh = new Map<SessionRow, Recorded[]>();
    const conflicts: ConflictRow[] = [];
    for (const [session, own] of batch) {
      const kept = stored.get(session.key) ?? new Map<string, Recorded>();
      const added: Recorded[] = [];
      for (const { event, via } of own) {
        const first = kept.get(event.event_id);
        const conflict = first && conflictWith(first, event, session, received_at);
        if (conflict) conflicts.push(conflict);
        if (first) continue;
        added.push(segment.add(session, session.next_number + added.length, event, via));
        kept.set(event.event_id, added.at(-1)!);
      }
      if (added.length === 0) continue;
      // These bound the search for the session's events, so they must hold even when consumers' clocks differ.
      if (!hasEvents(session) || received_at < session.first_received_at) session.first_received_at = received_at;
      if (received_at > session.last_received_at) session.last_received_at = received_at;
      session.next_number += added.length;
      fresh.set(session, added);
    }

    await segment.write(sql, this.keyring.current());
    await sql.insertNew(tables.conflicts, conflicts);
    await derive(sql, project.id, fresh);
  }
}
