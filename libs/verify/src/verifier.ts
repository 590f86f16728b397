import { Injectable } from '@nestjs/common';
import { Keyring } from '#lib/keyring';
import { Notary } from '#lib/sealing';
import { Database } from '#lib/store';
import type { Project } from '#lib/store';
import { checkDerived } from './derived.js';
import type { Fault } from './faults.js';
import { Inspection } from './inspection.js';

/** The rest are counted. */
const FAULTS_TOLD = 1000;

export interface Verdict {
  type: 'verdict';
  ok: boolean;
  faults: number;
  events: number;
  /** Events that await a checkpoint. */
  unsealed: number;
  /** The checkpoint that the events were held to. */
  checkpoint: string | null;
}

export type Progress = { type: 'progress'; done: number; total: number };
export type Finding = ({ type: 'fault' } & Fault) | Progress;

@Injectable()
export class Verifier {
  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly notary: Notary,
  ) {}

  /** Checks a whole project, and with `deep` its graphs and metrics too. */
  async verify(project: Project, deep: boolean, tell: (finding: Finding) => void): Promise<Verdict> {
    let faults = 0;
    const report = (fault: Fault): void => {
      if (++faults <= FAULTS_TOLD) tell({ type: 'fault', ...fault });
    };
    const inspection = new Inspection(this.database, this.keyring, project, report);
    await inspection.checkHead(this.notary);
    const unsealed = inspection.uncovered.reduce((sum, { size }) => sum + size, 0);
    const [recorded] = await this.database.query<{ sum: number }>(
      'SELECT sum(size) FROM segments WHERE project_id = $1',
      [project.id],
    );
    let folded = 0;
    const progress = (): void =>
      tell({ type: 'progress', done: inspection.events + folded, total: recorded!.sum * (deep ? 2 : 1) });

    for (let from = 0; from < inspection.size; progress()) from = await inspection.checkSealed(from);
    for (; inspection.uncovered.length > 0; progress()) await inspection.checkUncovered();
    await inspection.checkStrays();
    if (deep) {
      const advance = (events: number): void => {
        folded += events;
        progress();
      };
      await this.database.snapshot((sql) => checkDerived(sql, project, report, advance));
    }
    return {
      type: 'verdict',
      ok: faults === 0,
      faults,
      events: inspection.events,
      unsealed,
      checkpoint: inspection.note,
    };
  }
}
