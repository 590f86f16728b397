import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isFree } from '../ports.js';
import { endChild, isRunning } from '../system/child.js';
import { lastLines, spawnTied } from '../system/command.js';
import type { ServiceSpec } from './spec.js';

const START_TIMEOUT_MS = 180_000;

export interface ServiceHome {
  logDir: string;
  portsFile: string;
  /** The data folder's lock. Services share it, so that a new stack waits for dying ones. */
  lock: number;
}

/** One server process. Every method may be called in any state. */
export class Service {
  /** Called when the process ends unasked, after it was ready. */
  onCrash: (() => void) | undefined;
  private readonly logFile: string;
  private child: ChildProcess | undefined;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly spec: ServiceSpec,
    private readonly home: ServiceHome,
  ) {
    this.logFile = join(home.logDir, `${spec.name}.log`);
  }

  get pid(): number | undefined {
    return this.child?.pid;
  }

  /** Resolves once the service takes requests. */
  start(): Promise<void> {
    return this.inTurn(() => this.launch());
  }

  stop(): Promise<void> {
    return this.inTurn(() => this.end(this.spec.stopSignal));
  }

  /** Ends it as a crash would, with no chance to save anything. */
  kill(): Promise<void> {
    return this.inTurn(() => this.end(this.spec.killSignal));
  }

  private inTurn(action: () => Promise<void>): Promise<void> {
    const result = this.queue.then(action);
    this.queue = result.catch(() => {});
    return result;
  }

  private async end(signal: NodeJS.Signals): Promise<void> {
    const child = this.child;
    this.child = undefined;
    if (child) await endChild(child, signal);
  }

  private async launch(): Promise<void> {
    if (this.child && isRunning(this.child)) return;
    const { name, ports, prepare, command, killSignal } = this.spec;
    for (const port of ports) {
      if (await isFree(port)) continue;
      throw new Error(`Port ${port}, which ${name} uses, is taken. Free it, or change it in ${this.home.portsFile}.`);
    }
    await prepare();
    if (existsSync(this.logFile)) renameSync(this.logFile, `${this.logFile}.1`);
    const log = openSync(this.logFile, 'a');
    // Detached, so that Ctrl-C reaches only us and we can stop things in order.
    const child = spawnTied(command, {
      stdio: ['ignore', log, log, this.home.lock],
      orphanSignal: killSignal,
      detached: true,
    });
    closeSync(log);
    this.child = child;
    try {
      await this.untilReady(child);
      if (!isRunning(child)) throw new Error(`${name} died as it started. See ${this.logFile}.`);
    } catch (error) {
      await this.end(killSignal);
      throw error;
    }
    child.once('exit', () => {
      if (this.child === child) this.onCrash?.();
    });
  }

  /** Reads the log rather than the port, where some other process might answer. */
  private async untilReady(child: ChildProcess): Promise<void> {
    await once(child, 'spawn');
    const deadline = Date.now() + START_TIMEOUT_MS;
    do {
      const output = readFileSync(this.logFile, 'utf8');
      if (output.includes(this.spec.readyLine)) return this.spec.afterStart?.();
      await sleep(100);
    } while (isRunning(child) && Date.now() < deadline);
    const tail = lastLines(readFileSync(this.logFile, 'utf8'));
    throw new Error(`${this.spec.name} did not start. The end of ${this.logFile}:\n${tail}`);
  }
}
