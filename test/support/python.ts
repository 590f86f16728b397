import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import lockfile from 'proper-lockfile';

const run = promisify(execFile);
const cache = fileURLToPath(new URL('../../node_modules/.cache/python/', import.meta.url));

/** The interpreter of a cached virtual environment that holds these requirements. */
export async function pythonWith(requirements: string[]): Promise<string> {
  const home = cache + createHash('sha256').update(requirements.join('\n')).digest('hex').slice(0, 12);
  const python = `${home}/bin/python`;
  mkdirSync(home, { recursive: true });
  const release = await lockfile.lock(home, { stale: 60_000, retries: { retries: 600, factor: 1 } });
  try {
    if (!existsSync(`${home}/ready`)) {
      await run('python3', ['-m', 'venv', home]);
      await run(python, ['-m', 'pip', 'install', '--quiet', '--no-compile', ...requirements]);
      writeFileSync(`${home}/ready`, '');
    }
  } finally {
    await release();
  }
  return python;
}
