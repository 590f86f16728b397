import { Inject, Injectable } from '@nestjs/common';
import { compactAll } from '#lib/analytics';
import { compareText, SERVICE_SESSION } from '#lib/events';
import { Journal } from '#lib/keyring';
import { sha256 } from '#lib/ledger';
import { BadQuery, NotFound } from '#lib/queries';
import { admitter, appendRollups, Channel, ERASURE, lockDerived, lockSessions, ServiceLog } from '#lib/recorder';
import { SETTINGS } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { Database } from '#lib/store';
import type { Project, Sql } from '#lib/store';
import { deleteRows, keysOf, remake, storedShare } from './remake.js';

const SESSIONS_AT_ONCE = 200;

export interface Grounds {
  actor: string;
  reason?: string | undefined;
}

/** Removes sessions' text for good. Their events, proofs and figures stay. */
@Injectable()
export class Eraser {
  constructor(
    private readonly database: Database,
    private readonly channel: Channel,
    private readonly log: ServiceLog,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async eraseSession(project: Project, id: string, grounds: Grounds): Promise<string[]> {
    if (id === SERVICE_SESSION) throw new BadQuery("The service's own record cannot be erased");
    const exists = async (): Promise<boolean> =>
      (await this.database.query('SELECT FROM sessions WHERE project_id = $1 AND session_id = $2', [project.id, id]))
        .length > 0;
    if (!(await exists())) {
      await this.channel.catchUp(project);
      if (!(await exists())) throw new NotFound('This project has no such session');
    }
    return this.erase(project, [id], grounds);
  }

  /** Every session in which any event has this attribute value. The value itself stays out of the ledger. */
  async eraseByAttribute(project: Project, key: string, value: string, grounds: Grounds): Promise<string[]> {
    const asStored = admitter(project)({
      event_id: '-',
      session_id: '-',
      event_type: '-',
      attributes: { [key]: value },
    });
    await this.channel.catchUp(project);
    // Matching the JSON's text spares parsing every row, and works where a value holds U+0000.
    const pair = `${JSON.stringify(key)}:${JSON.stringify(value)}`;
    const found = await this.database.snapshot(async (sql) => {
      await sql.allowScans();
      return sql.query<{ session_id: string }>(
        `SELECT session_id FROM sessions WHERE project_id = $1 AND session_id <> $2 AND key IN (
           SELECT session_key FROM contents WHERE starts_with(attributes::text, $3) OR strpos(attributes::text, $4) > 0)`,
        [project.id, SERVICE_SESSION, `{${pair}`, `,${pair}`],
      );
    });
    const erased = await this.erase(
      project,
      found.map((row) => row.session_id),
      grounds,
      key,
    );
    if (asStored.attributes[key] === value) return erased;
    throw new BadQuery(
      'Redaction replaces this value before it is stored, so sessions cannot be found by it; erase them by id. ' +
        `${erased.length} that held it from before the rule were erased.`,
    );
  }

  /** After a restore, erases again what the backup or Kafka would bring back. */
  async repeat(project: Project, actor: string): Promise<void> {
    await this.erase(project, this.journal(project).read(), {
      actor,
      reason: 'Erased before the database was restored',
    });
  }

  private async erase(
    project: Project,
    ids: string[],
    { actor, reason }: Grounds,
    attribute?: string,
  ): Promise<string[]> {
    ids.sort(compareText);
    for (let at = 0; at < ids.length; at += SESSIONS_AT_ONCE) {
      const erased = await this.database.transaction(async (sql) => {
        const sessions = await this.removeText(sql, project, ids.slice(at, at + SESSIONS_AT_ONCE));
        if (sessions.length > 0)
          await this.log.write(sql, project, { type: ERASURE, actor, sessions, attributes: { reason, attribute } });
        return sessions.map((session) => session.session_id);
      });
      this.journal(project).add(erased);
    }
    // A rollup and its retraction both spell out an agent's or tool's name until they are summed.
    await compactAll(this.database, project.id);
    return ids;
  }

  private async removeText(
    sql: Sql,
    project: Project,
    ids: string[],
  ): Promise<{ session_id: string; next_number: number }[]> {
    await lockDerived(sql, project.id, 'shared');
    await sql.query('DELETE FROM parked WHERE project_id = $1 AND key_hash = ANY($2)', [project.id, ids.map(sha256)]);
    const sessions = (await lockSessions(sql, project.id, ids)).filter((session) => session.salt !== null);
    await appendRollups(sql, project.id, await storedShare(sql, sessions, -1));
    // A session without a salt is the tombstone: its later events are stored without their text.
    await sql.query('UPDATE sessions SET salt = NULL WHERE key = ANY($1)', [keysOf(sessions)]);
    await deleteRows(sql, ['contents', 'messages'], sessions);
    await remake(
      sql,
      project.id,
      sessions.map((session) => ({ ...session, salt: null })),
    );
    return sessions;
  }

  private journal(project: Project): Journal {
    return new Journal(this.settings.data_dir, project.name, 'erased');
  }
}
