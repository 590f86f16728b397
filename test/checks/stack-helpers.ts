import { mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../../', import.meta.url));

/** Closed to other users, as root's home is, and with a name that trips careless quoting. */
export const awkwardFolder = (): string => mkdtempSync(join(tmpdir(), 'causelog é,'));

/** The state and parent of a process, or nothing if it is gone. */
function stat(pid: number): { state: string; parent: number } | undefined {
  try {
    const [state, parent] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)!.split(' ');
    return { state: state!, parent: Number(parent) };
  } catch {
    return undefined;
  }
}

export const isAlive = (pid: number): boolean => (stat(pid)?.state ?? 'Z') !== 'Z';

export function descendants(pid: number): number[] {
  const children = readdirSync('/proc')
    .map(Number)
    .filter((each) => each > 0 && stat(each)?.parent === pid);
  return children.flatMap((child) => [child, ...descendants(child)]);
}
