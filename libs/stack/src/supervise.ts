import { setTimeout as sleep } from 'node:timers/promises';

/** A process that can be started again after it dies. */
export interface Restartable {
  onCrash: (() => void) | undefined;
  start(): Promise<void>;
}

export interface Supervision {
  log(line: string): void;
  /** Called when a process keeps dying, and is no longer restarted. */
  giveUp(error: Error): void;
  /** Ends all restarting. */
  signal: AbortSignal;
}

/** Together longer than Kafka needs after a crash, which an app may have to sit out. */
const DELAYS_MS = [500, 1000, 2000, 4000, 8000, 16_000];
/** A process that lived this long starts with a clean record. */
const SETTLED_MS = 10_000;

/** Restarts a process whenever it dies, more slowly each time that it dies young. */
export function supervise(
  name: string,
  target: Restartable,
  { log, giveUp, signal }: Supervision,
  delaysMs: number[] = DELAYS_MS,
): void {
  let failures = 0;
  let startedAt = performance.now();

  async function restart(): Promise<void> {
    for (const delay of delaysMs.slice(failures)) {
      if (signal.aborted) return;
      failures++;
      log(`${name} is down; starting it again in ${delay / 1000} s`);
      try {
        await sleep(delay, undefined, { signal });
        await target.start();
        startedAt = performance.now();
        return;
      } catch (error) {
        if (!signal.aborted) log((error as Error).message);
      }
    }
    if (!signal.aborted) giveUp(new Error(`${name} failed ${failures + 1} times in a row.`));
  }

  target.onCrash = (): void => {
    if (performance.now() - startedAt > SETTLED_MS) failures = 0;
    void restart();
  };
}
