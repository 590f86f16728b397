import { Injectable } from '@nestjs/common';
import { Keyring } from '#lib/keyring';
import { ServiceLog } from '#lib/recorder';
import { Database, projects } from '#lib/store';
import type { Project } from '#lib/store';

export const DEFAULT_PROJECT = 'default';
/** Safe within a topic, a file name and a checkpoint's origin. */
export const PROJECT_NAME = /^[a-z0-9][a-z0-9-]{0,62}$/;

@Injectable()
export class Projects {
  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly log: ServiceLog,
  ) {}

  all(): Promise<Project[]> {
    return this.database.repository(projects).find({ order: { name: 'ASC' } });
  }

  async named(name: string): Promise<Project | null> {
    if (!PROJECT_NAME.test(name)) return null;
    return (await this.database.query<Project>('SELECT * FROM projects WHERE name = $1', [name]))[0] ?? null;
  }

  withId(id: number): Promise<Project> {
    return this.database.repository(projects).findOneByOrFail({ id });
  }

  /** Null if the name is taken. */
  create(name: string, actor: string): Promise<Project | null> {
    return this.database.transaction(async (sql) => {
      const [project] = await sql.query<Project>(
        'INSERT INTO projects (name, installation) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING *',
        [name, this.keyring.installation],
      );
      if (project) await this.log.write(sql, project, { type: 'project.created', actor });
      return project ?? null;
    });
  }

  /** Changes one of a project's settings, on the record. */
  configure<Name extends 'redaction' | 'retention'>(
    project: Project,
    name: Name,
    value: Project[Name],
    actor: string,
  ): Promise<void> {
    const stored = typeof value === 'object' && value !== null ? JSON.stringify(value) : value;
    return this.database.transaction(async (sql) => {
      await sql.query(`UPDATE projects SET ${name} = $2 WHERE id = $1`, [project.id, stored]);
      await this.log.write(sql, project, { type: `${name}.changed`, actor, attributes: describe(name, value) });
    });
  }
}

/** A pattern may spell out the very secret that it hides, so the ledger gets only the rules' names. */
function describe(name: string, value: unknown): Record<string, unknown> {
  const names = JSON.stringify(value, (key, item: unknown) => (key === 'pattern' ? undefined : item));
  return { [name]: typeof value === 'string' ? value : names };
}
