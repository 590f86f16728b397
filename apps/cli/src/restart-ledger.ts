import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Keyring } from '#lib/keyring';
import { CoreModule, NEST_OPTIONS, openDatabase } from '#lib/runtime';
import { readSettings } from '#lib/settings';
import { Eraser, LedgerKeeper } from '#lib/upkeep';

const ACTOR = 'causelog ledger restart';

@Module({ providers: [LedgerKeeper, Eraser] })
class RestartModule {}

/** This opens the database itself: without its keys the server does not start, and no API key should be able to do it. */
export async function restartLedger(reason: string): Promise<void> {
  const settings = readSettings();
  const mode = settings.database_url === undefined ? 'embedded' : 'cluster';
  const core = CoreModule.around(
    settings,
    mode,
    await openDatabase(settings, mode),
    await Keyring.open(settings.data_dir),
  );
  const app = await NestFactory.createApplicationContext({ module: RestartModule, imports: [core] }, NEST_OPTIONS);
  try {
    const projects = await app.get(LedgerKeeper).recallProjects(ACTOR);
    if (projects.length === 0)
      console.log('This database has no ledger. Are CAUSELOG_DATA_DIR and CAUSELOG_DATABASE_URL those of the server?');
    for (const project of projects) {
      const problem = await app.get(LedgerKeeper).restart(project, ACTOR, reason);
      console.log(
        `${project.name}: ${problem === null ? 'sound, and left alone' : `restarted under a new origin. ${problem}`}`,
      );
    }
  } finally {
    await app.close();
  }
}
