import type { Keyring } from '#lib/keyring';
import { NotVerified } from '#lib/ledger';
import type { Checkpoint } from '#lib/ledger';
import type { Notary } from '#lib/sealing';
import type { Database, Project, SegmentRow, Sql } from '#lib/store';
import { checkEvents, checkStrays } from './events.js';
import type { Report } from './faults.js';
import { Forgotten } from './forgotten.js';
import { readSealed, withPlacesInLog, withTrueMacs } from './segments.js';

const EVENTS_AT_ONCE = 10_000;

/** Checks parts of one project's ledger. Each part has a short snapshot of its own, so recording goes on meanwhile. */
export class Inspection {
  /** The latest checkpoint, if it holds. */
  note: string | null = null;
  checkpoint: Checkpoint | null = null;
  /** The segments that the checkpoint does not cover. */
  uncovered: Pick<SegmentRow, 'id' | 'size'>[] = [];
  events = 0;
  private readonly forgotten: Forgotten;

  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly project: Project,
    private readonly report: Report,
  ) {
    this.forgotten = new Forgotten(project, keyring);
  }

  /** Reads and checks the latest checkpoint. If it does not hold, the segments' MACs stand in for it. */
  async checkHead(notary: Notary): Promise<void> {
    const { project } = this;
    const kept = notary.kept(project);
    await this.database.snapshot(async (sql) => {
      let holds = true;
      try {
        ({ note: this.note, checkpoint: this.checkpoint } = await notary.head(sql, project, kept));
      } catch (error) {
        if (!(error instanceof NotVerified)) throw error;
        this.report({ kind: 'checkpoint', message: error.message });
        [this.note, this.checkpoint, holds] = [null, null, false];
      }
      const rest = await sql.query<SegmentRow>(
        `SELECT id, size, log_index FROM segments WHERE project_id = $1 AND log_index IS NULL UNION ALL
         SELECT id, size, log_index FROM segments WHERE project_id = $1 AND log_index < 0 UNION ALL
         SELECT id, size, log_index FROM segments WHERE project_id = $1 AND log_index >= $2`,
        [project.id, this.size],
      );
      for (const { id, log_index } of holds ? rest : []) {
        if (log_index !== null)
          this.report({
            kind: 'checkpoint',
            message: `No checkpoint covers sealed segment ${log_index}`,
            segment_id: id,
          });
      }
      this.uncovered = rest;
    });
  }

  get size(): number {
    return this.checkpoint?.size ?? 0;
  }

  /** Checks some sealed segments from this index on. Returns the index after them. */
  checkSealed(from: number, events = EVENTS_AT_ONCE): Promise<number> {
    return this.looking(async (sql) => {
      const { segments, to } = await readSealed(sql, this.project, from, this.size, events);
      await this.checkEventsOf(
        sql,
        await withPlacesInLog(sql, this.project, { segments, from, to }, this.checkpoint!, this.report),
      );
      return to;
    });
  }

  /** Checks some of `uncovered`, and takes them off that list. */
  checkUncovered(): Promise<void> {
    let total = 0;
    const beyond = this.uncovered.findIndex(({ size }, at) => at === 500 || (total += size) - size >= EVENTS_AT_ONCE);
    const ids = this.uncovered.splice(0, beyond < 0 ? Infinity : beyond).map(({ id }) => id);
    return this.looking(async (sql) => {
      const segments = await sql.query<SegmentRow>('SELECT * FROM segments WHERE id = ANY($1)', [ids]);
      await this.checkEventsOf(sql, withTrueMacs(this.project, this.keyring, segments, this.report));
    });
  }

  checkStrays(): Promise<void> {
    return this.looking((sql) => checkStrays(sql, this.project, this.forgotten, this.report));
  }

  private async checkEventsOf(sql: Sql, segments: SegmentRow[]): Promise<void> {
    this.events += await checkEvents(sql, this.project, segments, this.forgotten, this.report);
  }

  private looking<T>(look: (sql: Sql) => Promise<T>): Promise<T> {
    return this.database.snapshot(async (sql) => {
      await this.forgotten.refresh(sql, this.checkpoint);
      return look(sql);
    });
  }
}
