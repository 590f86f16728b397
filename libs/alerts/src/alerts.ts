import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { formatTime, now } from '#lib/events';
import { Outbox } from '#lib/outbox';
import { Database } from '#lib/store';
import type { Alert, Project, Sql } from '#lib/store';

/** An alert holds figures and ids, and never an agent's text, which an erasure could not reach here. */
export type Finding = Pick<Alert, 'kind' | 'subject' | 'summary' | 'evidence'>;

const TOLD = 'RETURNING id, kind, subject, summary, evidence';

/** An alert fires once, however often it is raised, until it is resolved. */
@Injectable()
export class Alerts {
  constructor(
    private readonly database: Database,
    private readonly outbox: Outbox,
  ) {}

  raise(project: Project, { kind, subject, summary, evidence }: Finding): Promise<void> {
    return this.database.transaction(async (sql) => {
      const fired = await sql.query(
        `INSERT INTO alerts (id, project_id, kind, subject, summary, evidence, fired_at) VALUES ($1, $2, $3, $4, $5, $6, now())
         ON CONFLICT DO NOTHING ${TOLD}`,
        [randomUUID(), project.id, kind, subject, summary, JSON.stringify(evidence)],
      );
      await this.notify(sql, project, 'alert.fired', fired);
    });
  }

  resolve(project: Project, kind: string, subject: string): Promise<void> {
    return this.database.transaction(async (sql) => {
      const resolved = await sql.query(
        `UPDATE alerts SET resolved_at = now() WHERE project_id = $1 AND kind = $2 AND subject = $3 AND resolved_at IS NULL ${TOLD}`,
        [project.id, kind, subject],
      );
      await this.notify(sql, project, 'alert.resolved', resolved);
    });
  }

  private async notify(sql: Sql, project: Project, type: string, [alert]: object[]): Promise<void> {
    if (!alert) return;
    const body = { type, timestamp: formatTime(now()), data: { project: project.name, ...alert } };
    await this.outbox.add(sql, project, 'alert-webhook', JSON.stringify(body));
  }
}
