import { Injectable } from '@nestjs/common';
import { Keys, Projects } from '#lib/access';
import { Keyring } from '#lib/keyring';
import { formatVerifier, Frontier, NotVerified } from '#lib/ledger';
import { ServiceLog } from '#lib/recorder';
import {
  appendEntries,
  entryOf,
  hasTrueMac,
  latestNote,
  lockLog,
  Notary,
  placeSegments,
  Sealer,
  SEGMENT_SUMMARY,
} from '#lib/sealing';
import type { SegmentSummary } from '#lib/sealing';
import { Database } from '#lib/store';
import type { Project, Sql } from '#lib/store';
import { Eraser } from './eraser.js';

/** The operator's acts on the ledger itself. Each is recorded in it. */
@Injectable()
export class LedgerKeeper {
  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly projects: Projects,
    private readonly keys: Keys,
    private readonly notary: Notary,
    private readonly sealer: Sealer,
    private readonly eraser: Eraser,
    private readonly log: ServiceLog,
  ) {}

  /** New segments and checkpoints use a new key. The old ones are kept, to check what they signed. */
  async rotate(actor: string): Promise<void> {
    await this.keyring.rotate();
    for (const project of await this.projects.all()) {
      const attributes = { verifier: formatVerifier(this.notary.signers(project).at(-1)!) };
      await this.database.transaction((sql) =>
        this.log.write(sql, project, { type: 'ledger.rotated', actor, attributes }),
      );
      // A log that cannot be sealed has raised its own alert.
      await this.sealer
        .seal(project)
        .catch((error: unknown) => (error instanceof NotVerified ? null : Promise.reject(error)));
    }
  }

  /** Makes again the projects that a restore has lost, so that their topics are read and their erasures hold. */
  async recallProjects(actor: string): Promise<Project[]> {
    for (const name of this.notary.keptProjects()) await this.projects.create(name, actor);
    return this.projects.all();
  }

  /**
   * The way forward after a lost key or a restored backup: signs the log as it now stands, under a new origin, and
   * records why. Returns what was wrong, or null if nothing was, in which case nothing is done.
   */
  async restart(project: Project, actor: string, reason: string): Promise<string | null> {
    const next = { ...project, epoch: project.epoch + 1, installation: this.keyring.installation };
    const done = await this.database.transaction(async (sql) => {
      await lockLog(sql, project);
      const kept = this.notary.kept(project);
      const problem = await this.diagnose(sql, project, kept);
      if (problem === null) return null;
      const attributes = { reason, problem, kept_checkpoint: kept, stored_checkpoint: await latestNote(sql, project) };
      await this.log.write(sql, project, { type: 'ledger.restarted', actor, attributes });
      await sql.query('UPDATE projects SET epoch = $2, installation = $3, verified_segments = 0 WHERE id = $1', [
        next.id,
        next.epoch,
        next.installation,
      ]);
      return { problem, note: await this.notary.sign(sql, next, await this.replant(sql, project), null) };
    });
    if (done) await this.notary.keep(next, done.note);
    await this.eraser.repeat(next, actor);
    await this.keys.repeatRevocations(next, actor);
    return done?.problem ?? null;
  }

  private async diagnose(sql: Sql, project: Project, kept: string | null): Promise<string | null> {
    if (project.installation !== this.keyring.installation) return 'The keys that signed this log are gone';
    try {
      await this.notary.head(sql, project, kept);
      return null;
    } catch (error) {
      if (error instanceof NotVerified) return error.message;
      throw error;
    }
  }

  /** Builds the tree again from the segments, in their order. One whose key is lost has to be taken on trust. */
  private async replant(sql: Sql, project: Project): Promise<Frontier> {
    const frontier = new Frontier();
    const ids: string[] = [];
    await sql.query('DELETE FROM log_nodes WHERE project_id = $1', [project.id]);
    const all = `SELECT ${SEGMENT_SUMMARY} FROM segments WHERE project_id = $1 ORDER BY log_index, received_at, id`;
    for await (const page of sql.stream<SegmentSummary>(all, [project.id])) {
      const entries: Buffer[] = [];
      for (const segment of page) {
        const entry = entryOf(project, segment);
        if (entry === null || (this.keyring.find(segment.key_id) && !hasTrueMac(this.keyring, segment, entry)))
          continue;
        entries.push(entry);
        ids.push(segment.id);
      }
      await appendEntries(sql, project, frontier, entries);
    }
    await sql.query('UPDATE segments SET log_index = NULL WHERE project_id = $1', [project.id]);
    await placeSegments(sql, ids, 0);
    return frontier;
  }
}
