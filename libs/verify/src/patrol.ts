import { Injectable } from '@nestjs/common';
import { Alerts } from '#lib/alerts';
import { Keyring } from '#lib/keyring';
import { Channel } from '#lib/recorder';
import { Notary } from '#lib/sealing';
import { Database } from '#lib/store';
import type { Project } from '#lib/store';
import type { Fault } from './faults.js';
import { Inspection } from './inspection.js';

const OLD_EVENTS_A_TURN = 2000;
const TURN_MS = 5000;
/** With more records than this waiting in Kafka, recording comes first. */
const BUSY_BACKLOG = 10_000;
const FAULTS_IN_ALERT = 10;

/** One pass over a log. It is kept in memory, where the database's owner cannot steer it past a segment. */
interface Round {
  epoch: number;
  inspection: Inspection;
  faults: Fault[];
  next: number | null;
  /** Whether it began at the first segment and has found nothing. */
  isClean: boolean;
}

/** Verifies in the background: new segments at once, and old ones in rotation. */
@Injectable()
export class Patrol {
  private readonly rounds = new Map<number, Round>();

  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly notary: Notary,
    private readonly channel: Channel,
    private readonly alerts: Alerts,
  ) {}

  async turn(project: Project): Promise<void> {
    const round = this.roundOf(project);
    const { inspection, faults } = round;
    await inspection.checkHead(this.notary);
    await this.checkNew(project, inspection);

    // A process that restarts often would otherwise see only the oldest segments.
    round.next ??= Math.floor(Math.random() * inspection.size);
    if (round.next < inspection.size) round.next = await inspection.checkSealed(round.next, OLD_EVENTS_A_TURN);
    const isOver = round.next >= inspection.size;
    if (isOver) await inspection.checkStrays();

    if (faults.length > 0) {
      round.isClean = false;
      const summary = `Verification failed: ${faults[0]!.message}. Run causelog verify for all faults.`;
      await this.alerts.raise(project, {
        kind: 'integrity',
        subject: 'verification',
        summary,
        evidence: { faults: faults.splice(0) },
      });
    }
    if (!isOver) return;
    if (round.isClean) await this.alerts.resolve(project, 'integrity', 'verification');
    Object.assign(round, { next: 0, isClean: true });
  }

  /** A project that is deleted or renamed would otherwise take its alarms with it. */
  async checkProjects(): Promise<void> {
    // The files are listed first, so a project that is being made is not taken for gone.
    const kept = this.notary.keptProjects();
    const projects = await this.database.query<Project>('SELECT * FROM projects ORDER BY id');
    const gone = kept.filter((name) => !projects.some((project) => project.name === name));
    const [home] = projects;
    if (!home) return;
    if (gone.length === 0) return this.alerts.resolve(home, 'integrity', 'projects');
    // Their names are not for the readers of another project.
    const summary = `${gone.length} projects that have a file in checkpoints/ are no longer in the database`;
    await this.alerts.raise(home, { kind: 'integrity', subject: 'projects', summary, evidence: {} });
  }

  private roundOf(project: Project): Round {
    let round = this.rounds.get(project.id);
    if (round?.epoch !== project.epoch) {
      const faults: Fault[] = [];
      const inspection = new Inspection(
        this.database,
        this.keyring,
        project,
        (fault) => void (faults.length < FAULTS_IN_ALERT && faults.push(fault)),
      );
      this.rounds.set(project.id, (round = { epoch: project.epoch, inspection, faults, next: null, isClean: false }));
    }
    return round;
  }

  private async checkNew(project: Project, inspection: Inspection): Promise<void> {
    const [progress] = await this.database.query<{ verified_segments: number }>(
      'SELECT verified_segments FROM projects WHERE id = $1',
      [project.id],
    );
    const deadline = Date.now() + TURN_MS;
    for (let from = Math.max(progress!.verified_segments, 0); from < inspection.size && Date.now() < deadline;) {
      from = await inspection.checkSealed(from);
      await this.database.query('UPDATE projects SET verified_segments = $2 WHERE id = $1', [project.id, from]);
      if (from < inspection.size && (await this.channel.pending(project).catch(() => 0)) > BUSY_BACKLOG) return;
    }
  }
}
