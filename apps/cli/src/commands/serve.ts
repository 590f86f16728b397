import type { Command } from 'commander';
import { readSettings } from '#lib/settings';

export function addServeCommands(program: Command): void {
  program
    .command('serve')
    .description('run the embedded mode: one process, with its data in CAUSELOG_DATA_DIR')
    .action(async () => {
      const settings = readSettings();
      const [{ startApi }, { JobList, JobsModule }, { TimerScheduler }] = await Promise.all([
        import('#app/api'),
        import('#app/jobs'),
        import('#lib/scheduler'),
      ]);
      const app = await startApi(settings, 'embedded', [JobsModule.firedBy(() => new TimerScheduler())]);
      app.get(JobList).start();
    });

  program
    .command('api')
    .description("run a cluster's API")
    .action(async () => void (await (await import('#app/api')).startApi(readSettings(), 'cluster')));

  program
    .command('ingest')
    .description("run one of a cluster's Kafka consumers")
    .action(async () => (await import('#app/ingest')).startIngest(readSettings()));

  program
    .command('jobs')
    .description("run one of a cluster's job workers")
    .action(async () => (await import('#app/jobs')).startJobs(readSettings()));
}
