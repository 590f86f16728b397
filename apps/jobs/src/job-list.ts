import { Inject, Injectable } from '@nestjs/common';
import type { BeforeApplicationShutdown } from '@nestjs/common';
import { Projects } from '#lib/access';
import { FailureRateRule } from '#lib/alerts';
import { compactAll } from '#lib/analytics';
import type { Micros } from '#lib/events';
import { Outbox } from '#lib/outbox';
import { Parking } from '#lib/recorder';
import { Scheduler } from '#lib/scheduler';
import type { Job } from '#lib/scheduler';
import { Sealer } from '#lib/sealing';
import { SETTINGS } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { Database } from '#lib/store';
import type { Project } from '#lib/store';
import { Expirer } from '#lib/upkeep';
import { Patrol } from '#lib/verify';

const SECOND: Micros = 1_000_000n;

const job = (name: string, every: Micros, run: Job['run']): Job => ({ name, everyMs: Number(every / 1000n), run });

@Injectable()
export class JobList implements BeforeApplicationShutdown {
  constructor(
    private readonly scheduler: Scheduler,
    private readonly database: Database,
    private readonly projects: Projects,
    private readonly sealer: Sealer,
    private readonly failureRate: FailureRateRule,
    private readonly patrol: Patrol,
    private readonly expirer: Expirer,
    private readonly outbox: Outbox,
    private readonly parking: Parking,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  start(): void {
    const { settings, outbox } = this;
    this.scheduler.start([
      this.perProject('seal', settings.seal_every, (project) => this.sealer.seal(project)),
      this.perProject('alert', settings.alert_every, (project) => this.failureRate.check(project)),
      this.perProject('verify', settings.verify_every, (project) => this.patrol.turn(project)),
      this.perProject('expire', settings.expire_every, (project) => this.expirer.expire(project)),
      this.perProject('compact', settings.compact_every, (project) => compactAll(this.database, project.id)),
      job('reclaim', settings.compact_every, () => this.database.reclaim()),
      // A job each, so that one dead receiver delays no other.
      ...outbox.channels.map((channel) => job(`deliver-${channel}`, SECOND, () => outbox.deliver(channel))),
      job('tidy', settings.expire_every, async () => {
        await this.parking.expire();
        await outbox.prune();
        await this.patrol.checkProjects();
      }),
    ]);
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.scheduler.stop();
  }

  /** One project's failure does not keep the others waiting. */
  private perProject(name: string, every: Micros, run: (project: Project) => Promise<void>): Job {
    return job(name, every, async () => {
      const failures: string[] = [];
      for (const project of await this.projects.all()) {
        await run(project).catch((error: Error) => failures.push(`${project.name}: ${error.message}`));
      }
      if (failures.length > 0) throw new Error(failures.join('; '));
    });
  }
}
