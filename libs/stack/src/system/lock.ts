import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { spawnTied } from './command.js';

/**
 * Takes a kernel lock, which unlike a lock file cannot go stale. Returns its descriptor, to be
 * closed for release, or null if it is still held after `waitSeconds`.
 */
export async function takeLock(path: string, waitSeconds: number): Promise<number | null> {
  const fd = openSync(path, 'a');
  const flock = spawnTied(
    { program: 'flock', args: ['--timeout', String(waitSeconds), '3'] },
    { stdio: ['ignore', 'ignore', 'inherit', fd], orphanSignal: 'SIGKILL' },
  );
  const [code] = await once(flock, 'exit');
  if (code === 0) return fd;
  closeSync(fd);
  return null;
}
