import { Injectable } from '@nestjs/common';
import { now, parseSpan, SERVICE_SESSION } from '#lib/events';
import { NO_SUMMARY } from '#lib/graph';
import { appendRollups, EXPIRY, hasEvents, lockDerived, lockExisting, saveSessions, ServiceLog } from '#lib/recorder';
import { Database, tables } from '#lib/store';
import type { Project } from '#lib/store';
import { deleteRows, storedShare } from './remake.js';

const SESSIONS_AT_ONCE = 200;

/** Removes whole sessions that have been idle for longer than their project's retention. */
@Injectable()
export class Expirer {
  constructor(
    private readonly database: Database,
    private readonly log: ServiceLog,
  ) {}

  async expire(project: Project): Promise<void> {
    const span = parseSpan(project.retention ?? '');
    if (span === null || span > now()) return;
    const cutoff = now() - span;
    for (let after = ''; ;) {
      const idle = await this.database.query<{ session_id: string }>(
        `SELECT session_id FROM sessions WHERE project_id = $1 AND session_id > $2 AND session_id <> $3
           AND last_received_at < $4 AND next_number > expired_before ORDER BY session_id LIMIT ${SESSIONS_AT_ONCE}`,
        [project.id, after, SERVICE_SESSION, cutoff],
      );
      if (idle.length === 0) return;
      await this.remove(
        project,
        idle.map((row) => row.session_id),
        cutoff,
      );
      after = idle.at(-1)!.session_id;
    }
  }

  private remove(project: Project, ids: string[], cutoff: bigint): Promise<void> {
    return this.database.transaction(async (sql) => {
      await lockDerived(sql, project.id, 'shared');
      // One may have woken, or another worker been here, since it was listed.
      const sessions = (await lockExisting(sql, project.id, ids)).filter(
        (session) => hasEvents(session) && session.last_received_at < cutoff,
      );
      if (sessions.length === 0) return;
      await appendRollups(sql, project.id, await storedShare(sql, sessions, 1), tables.FROZEN);
      // The row stays, so that numbers are never reused and an erased session stays erased.
      await saveSessions(
        sql,
        sessions.map((session) => ({ ...session, ...NO_SUMMARY, expired_before: session.next_number })),
      );
      await deleteRows(sql, ['events', 'contents', 'messages', 'conflicts', 'steps', 'edges'], sessions);
      await this.log.write(sql, project, {
        type: EXPIRY,
        actor: 'retention',
        sessions,
        attributes: { retention: project.retention },
      });
    });
  }
}
