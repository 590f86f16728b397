import { Injectable } from '@nestjs/common';
import { lockDerived, ServiceLog, sessionPages } from '#lib/recorder';
import { columnList, Database, tables } from '#lib/store';
import type { Project } from '#lib/store';
import { remake } from './remake.js';

const FIGURES = columnList(tables.rollups.columns.filter((column) => column.name !== 'grain'));

@Injectable()
export class Rebuilder {
  constructor(
    private readonly database: Database,
    private readonly log: ServiceLog,
  ) {}

  /** Remakes a project's graphs and metrics from its events. Queries see the old ones until it ends; recording waits. */
  rebuild(project: Project, actor: string, progress: (done: number, total: number) => void): Promise<number> {
    return this.database.transaction(async (sql) => {
      await lockDerived(sql, project.id, 'exclusive');
      await sql.query('DELETE FROM rollups WHERE project_id = $1 AND grain <> $2', [project.id, tables.FROZEN]);
      await sql.query(
        `INSERT INTO rollups (grain, ${FIGURES}) SELECT $2, ${FIGURES} FROM rollups WHERE project_id = $1 AND grain = $3`,
        [project.id, tables.PENDING, tables.FROZEN],
      );
      const [{ total } = { total: 0 }] = await sql.query<{ total: number }>(
        'SELECT count(*) AS total FROM sessions WHERE project_id = $1',
        [project.id],
      );
      let done = 0;
      for await (const sessions of sessionPages(sql, project.id)) {
        await remake(sql, project.id, sessions);
        progress((done += sessions.length), total);
      }
      await this.log.write(sql, project, { type: 'rebuild', actor });
      return done;
    });
  }
}
