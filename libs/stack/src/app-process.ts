import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import type { Restartable } from './supervise.js';
import { endChild } from './system/child.js';
import { type Command, spawnTied } from './system/command.js';

/** One of Causelog's own processes, writing to our terminal. */
export class AppProcess implements Restartable {
  onCrash: (() => void) | undefined;
  private child: ChildProcess | undefined;

  constructor(private readonly command: Command) {}

  async start(): Promise<void> {
    // Detached, so that Ctrl-C reaches only us and we can stop things in order.
    const child = spawnTied(this.command, {
      stdio: ['ignore', 'inherit', 'inherit'],
      orphanSignal: 'SIGKILL',
      detached: true,
    });
    this.child = child;
    child.once('exit', () => {
      if (this.child === child) this.onCrash?.();
    });
    await once(child, 'spawn');
  }

  async stop(): Promise<void> {
    const child = this.child;
    this.child = undefined;
    if (child) await endChild(child, 'SIGTERM');
  }
}
