import { readdir } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { delimiter, join } from 'node:path';
import { findProgram } from '../system/programs.js';
import { VERSIONS } from './cache.js';
import { condaCreate } from './conda.js';
import { downloadDebianSource } from './debian.js';
import type { Workshop } from './workshop.js';

/** An environment with cmake, make and gcc: the machine's own, or else conda-forge's. */
async function buildEnvironment(workshop: Workshop): Promise<NodeJS.ProcessEnv> {
  if (['cmake', 'make', 'gcc'].every(findProgram)) return { CC: 'gcc' };
  const prefix = join(workshop.scratch, 'compiler');
  await condaCreate(workshop, prefix, ['cmake', 'make', 'c-compiler', 'binutils']);
  return { CC: 'gcc', PATH: join(prefix, 'bin') + delimiter + process.env['PATH'] };
}

/** conda-forge has no TimescaleDB, and Debian's binary fits only Debian's PostgreSQL: build it. */
export async function installPostgres(workshop: Workshop): Promise<void> {
  const prefix = workshop.tools.postgres;
  await condaCreate(workshop, prefix, [`postgresql=${VERSIONS.postgres}`]);

  const cwd = join(workshop.scratch, 'timescaledb');
  await downloadDebianSource(workshop, cwd, VERSIONS.timescaleSuite, 'timescaledb');
  const archive = (await readdir(cwd)).find(
    (name) => name.startsWith(`timescaledb_${VERSIONS.timescale}`) && name.includes('.orig.tar'),
  );
  if (!archive) {
    throw new Error(`Debian ${VERSIONS.timescaleSuite} has no TimescaleDB ${VERSIONS.timescale}.`);
  }

  const env = await buildEnvironment(workshop);
  const step = (program: string, ...args: string[]): Promise<void> => workshop.run({ program, args, cwd, env });
  // Unlike tar, cmake needs no xz program.
  await step('cmake', '-E', 'tar', 'xf', archive);
  await step(
    'cmake',
    `-Stimescaledb-${VERSIONS.timescale}`,
    '-Bbuild',
    '-GUnix Makefiles',
    '-DCMAKE_BUILD_TYPE=Release',
    '-DAPACHE_ONLY=1',
    ...['REGRESS_CHECKS', 'TAP_CHECKS', 'USE_TELEMETRY', 'USE_OPENSSL', 'WARNINGS_AS_ERRORS'].map(
      (option) => `-D${option}=OFF`,
    ),
    `-DPG_CONFIG=${join(prefix, 'bin/pg_config')}`,
  );
  await step('make', '-C', 'build', `-j${availableParallelism()}`, 'install');
}
