import { writeSync } from 'node:fs';

const said = new Set<string>();

/** Says each problem once. It writes directly, since a worker's console needs the main thread, which may be exiting. */
export function warn(problem: string, cause?: unknown): void {
  if (said.has(problem)) return;
  said.add(problem);
  try {
    const reason = cause instanceof Error ? (cause.cause instanceof Error ? cause.cause : cause).message : cause;
    writeSync(2, `causelog: ${problem}${reason ? `: ${String(reason).replace(/\p{Cc}/gu, ' ')}` : ''}\n`);
  } catch {
    // With standard error closed there is nobody to tell.
  }
}
