import { randomBytes, randomUUID, timingSafeEqual } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import { IsNull } from 'typeorm';
import { Journal } from '#lib/keyring';
import { sha256 } from '#lib/ledger';
import { ServiceLog } from '#lib/recorder';
import { redactText } from '#lib/redaction';
import { SETTINGS } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { apiKeys, Database } from '#lib/store';
import type { ApiKey, Project, Sql } from '#lib/store';

export type KeyTerms = Pick<ApiKey, 'name' | 'role' | 'rate_limit'>;
/** A key that has been presented, and holds. */
export type Bearer = KeyTerms & Pick<ApiKey, 'id' | 'project_id'>;

const FROM_SETTINGS: Bearer = {
  id: 'CAUSELOG_ADMIN_KEY',
  name: 'admin',
  role: 'admin',
  project_id: null,
  rate_limit: null,
};

/** How the ledger names whoever used a key. */
export const actorOf = (bearer: Bearer): string => `key ${bearer.id}`;

/** Keys are long and random, so a plain hash is enough to store them by. */
@Injectable()
export class Keys {
  constructor(
    private readonly database: Database,
    private readonly log: ServiceLog,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  /** Asks the database each time, so a revocation holds at once in every process. */
  async authenticate(secret: string): Promise<Bearer | null> {
    const { admin_key } = this.settings;
    const hash = sha256(secret);
    if (admin_key !== undefined && timingSafeEqual(hash, sha256(admin_key))) return FROM_SETTINGS;
    return this.database.repository(apiKeys).findOneBy({ hash, revoked_at: IsNull() });
  }

  /** The secret is returned once, and never stored. */
  create(project: Project, terms: KeyTerms, actor: string): Promise<{ id: string; secret: string }> {
    return this.database.transaction((sql) => this.insert(sql, project, project.id, terms, actor));
  }

  /** Makes an admin key for all projects if there is none, and lets `keep` save it before it takes effect. */
  ensureAdmin(home: Project, keep: (secret: string) => Promise<void>): Promise<string | null> {
    return this.database.transaction(async (sql) => {
      await sql.lock('admin key');
      const existing = await sql.query('SELECT FROM api_keys WHERE project_id IS NULL AND revoked_at IS NULL');
      if (existing.length > 0 || this.settings.admin_key !== undefined) return null;
      const { secret } = await this.insert(sql, home, null, FROM_SETTINGS, 'start-up');
      await keep(secret);
      return secret;
    });
  }

  /** Keys for all projects are listed and revoked only by such a key, and so `andGlobal`. False if there is no such key. */
  revoke(project: Project, id: string, andGlobal: boolean, actor: string): Promise<boolean> {
    return this.database.transaction(async (sql) => {
      const [key] = await sql.query<ApiKey>(
        'SELECT * FROM api_keys WHERE id = $1 AND (project_id = $2 OR (project_id IS NULL AND $3)) FOR UPDATE',
        [id, project.id, andGlobal],
      );
      if (key?.revoked_at !== null) return key !== undefined;
      await sql.query('UPDATE api_keys SET revoked_at = now() WHERE id = $1', [id]);
      await this.log.write(sql, project, { type: 'key.revoked', actor, attributes: { key_id: id } });
      this.journal(project).add([id]);
      return true;
    });
  }

  /** After a restore, revokes again what the backup has brought back. */
  async repeatRevocations(project: Project, actor: string): Promise<void> {
    for (const id of this.journal(project).read()) await this.revoke(project, id, true, actor);
  }

  private journal(project: Project): Journal {
    return new Journal(this.settings.data_dir, project.name, 'revoked');
  }

  private async insert(
    sql: Sql,
    project: Project,
    scope: number | null,
    terms: KeyTerms,
    actor: string,
  ): Promise<{ id: string; secret: string }> {
    const { role, rate_limit } = terms;
    const name = redactText(terms.name);
    const id = randomUUID();
    const secret = `clg_${randomBytes(32).toString('base64url')}`;
    await sql.query(
      'INSERT INTO api_keys (id, project_id, name, role, hash, rate_limit) VALUES ($1, $2, $3, $4, $5, $6)',
      [id, scope, name, role, sha256(secret), rate_limit],
    );
    const attributes = { key_id: id, name, role, rate_limit, all_projects: scope === null };
    await this.log.write(sql, project, { type: 'key.created', actor, attributes });
    return { id, secret };
  }
}
