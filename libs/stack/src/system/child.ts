import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';

export const isRunning = (child: ChildProcess): boolean =>
  child.pid !== undefined && child.exitCode === null && child.signalCode === null;

/** Signals a child and waits for its end, by force once its time is up. */
export async function endChild(child: ChildProcess, signal: NodeJS.Signals): Promise<void> {
  if (!isRunning(child)) return;
  const force = setTimeout(() => child.kill('SIGKILL'), 30_000);
  child.kill(signal);
  await once(child, 'exit');
  clearTimeout(force);
}
