import { Module } from '@nestjs/common';
import type { DynamicModule } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FailureRateRule } from '#lib/alerts';
import { Keyring } from '#lib/keyring';
import { closeOnSignals, CoreModule, NEST_OPTIONS, serveHealth } from '#lib/runtime';
import { BullScheduler, Scheduler } from '#lib/scheduler';
import { required } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { Expirer } from '#lib/upkeep';
import { Patrol } from '#lib/verify';
import { JobList } from './job-list.js';

export { JobList };

@Module({})
export class JobsModule {
  static firedBy(scheduler: (keyring: Keyring) => Scheduler): DynamicModule {
    return {
      module: JobsModule,
      providers: [
        JobList,
        FailureRateRule,
        Patrol,
        Expirer,
        { provide: Scheduler, useFactory: scheduler, inject: [Keyring] },
      ],
    };
  }
}

export async function startJobs(settings: Settings): Promise<void> {
  const url = required(settings, 'redis_url');
  const jobs = JobsModule.firedBy(
    (keyring) => new BullScheduler(url, settings.redis_ca_file, `causelog-${keyring.installation}`),
  );
  const app = await NestFactory.createApplicationContext(
    { ...jobs, imports: [await CoreModule.open(settings, 'cluster')] },
    NEST_OPTIONS,
  );
  closeOnSignals(app);
  app.get(JobList).start();
  serveHealth(app, settings, () => app.get(Scheduler).isReady());
}
