import { Injectable } from '@nestjs/common';
import { Alerts } from '#lib/alerts';
import { Keyring } from '#lib/keyring';
import { NotVerified } from '#lib/ledger';
import type { Frontier } from '#lib/ledger';
import { CopyRows, Database, tables } from '#lib/store';
import type { Project, Sql } from '#lib/store';
import { entryOf, hasTrueMac, SEGMENT_SUMMARY } from './log.js';
import type { SegmentSummary } from './log.js';
import { Notary } from './notary.js';

const SEGMENTS_AT_ONCE = 2000;

export const lockLog = (sql: Sql, project: Project): Promise<void> => sql.lock(`log ${project.id}`);

/** Gives these segments the places in the log from `first` on. */
export async function placeSegments(sql: Sql, ids: string[], first: number): Promise<void> {
  await sql.query(
    `UPDATE segments SET log_index = $2 + at - 1 FROM unnest($1::uuid[]) WITH ORDINALITY AS k (id, at) WHERE segments.id = k.id`,
    [ids, first],
  );
}

/** Appends entries to the tree, and stores the nodes that they complete. */
export function appendEntries(
  sql: Sql,
  { id: project_id }: Project,
  frontier: Frontier,
  entries: Buffer[],
): Promise<void> {
  const nodes = new CopyRows(tables.logNodes);
  for (const entry of entries) frontier.append(entry, (node) => nodes.add(node, { project_id }));
  return sql.copy(nodes);
}

/** Gives committed segments their places in the log, and signs it. Its lock makes it the one sequencer. */
@Injectable()
export class Sealer {
  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly notary: Notary,
    private readonly alerts: Alerts,
  ) {}

  /** Seals all that is waiting. Throws `NotVerified`, and raises an alert, rather than sign a log that has been changed. */
  async seal(project: Project): Promise<void> {
    const forged: string[] = [];
    try {
      for (let more = true; more;) {
        const round = await this.database.transaction((sql) => this.sealSome(sql, project, forged));
        if (round.keep !== null) await this.notary.keep(project, round.keep);
        more = round.more;
      }
    } catch (error) {
      if (error instanceof NotVerified) await this.alarm(project, `Sealing has stopped. ${error.message}`, {});
      throw error;
    }
    if (forged.length === 0) return this.alerts.resolve(project, 'integrity', 'sealing');
    await this.alarm(project, `${forged.length} segments were not written with our keys, and were left unsealed`, {
      segments: forged.slice(0, 20),
    });
  }

  private async sealSome(
    sql: Sql,
    project: Project,
    forged: string[],
  ): Promise<{ keep: string | null; more: boolean }> {
    await lockLog(sql, project);
    const kept = this.notary.kept(project);
    const { note, frontier } = await this.notary.head(sql, project, kept);
    const waiting = await sql.query<SegmentSummary>(
      `SELECT ${SEGMENT_SUMMARY} FROM segments WHERE project_id = $1 AND log_index IS NULL AND id <> ALL($2)
       ORDER BY received_at, id LIMIT ${SEGMENTS_AT_ONCE}`,
      [project.id, forged],
    );
    const more = waiting.length === SEGMENTS_AT_ONCE;
    const ids: string[] = [];
    const entries: Buffer[] = [];
    for (const segment of waiting) {
      const entry = entryOf(project, segment);
      if (hasTrueMac(this.keyring, segment, entry)) entries[ids.push(segment.id) - 1] = entry;
      else forged.push(segment.id);
    }
    if (ids.length === 0) return { keep: note === kept ? null : note, more };

    const beyond = await sql.query(
      `SELECT FROM segments WHERE project_id = $1 AND log_index >= $2
       UNION ALL SELECT FROM log_nodes WHERE project_id = $1 AND level = 0 AND "index" >= $2 LIMIT 1`,
      [project.id, frontier.size],
    );
    if (beyond.length > 0) throw new NotVerified('The log goes on past its latest checkpoint');
    await placeSegments(sql, ids, frontier.size);
    await appendEntries(sql, project, frontier, entries);
    return { keep: await this.notary.sign(sql, project, frontier, note), more };
  }

  private alarm(project: Project, summary: string, evidence: object): Promise<void> {
    return this.alerts.raise(project, { kind: 'integrity', subject: 'sealing', summary, evidence });
  }
}
