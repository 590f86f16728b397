import { findProgram } from '../system/programs.js';
import type { Workshop } from './workshop.js';

/** Shell set-ups often make these functions, and leave the real path in a variable. */
export const findConda = (): string | undefined =>
  findProgram('micromamba') || process.env['MAMBA_EXE'] || findProgram('conda') || process.env['CONDA_EXE'];

export async function condaCreate(workshop: Pick<Workshop, 'run'>, prefix: string, packages: string[]): Promise<void> {
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await workshop.run({
    program: findConda() ?? 'micromamba',
    args: ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, ...packages],
  });
}
