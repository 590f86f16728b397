import { spawn } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export const CLI = createRequire(import.meta.url).resolve('#root/dist/apps/cli/src/main.js');

export type Env = Record<string, string | undefined>;

/** A developer's own settings must not reach the processes under test. */
const cleanEnv = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('CAUSELOG_')));

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Polls until `check` gives something true. */
export async function until<T>(check: () => Promise<T> | T, what: string, everyMs = 50): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await sleep(everyMs)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`Timed out waiting for ${what}`);
}

/** One run of the built `causelog` command. */
export class Run {
  readonly child: ChildProcess;
  readonly exited: Promise<number | null>;
  stdout = '';
  stderr = '';

  constructor(args: string[], env: Env, input: string | Buffer = '', nodeFlags: string[] = []) {
    this.child = spawn(process.execPath, [...nodeFlags, CLI, ...args], { env: { ...cleanEnv, ...env } });
    this.child.stdout!.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.child.stderr!.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.child.stdin!.on('error', () => null).end(input);
    this.exited = once(this.child, 'close').then(([code]) => code);
  }

  async result(): Promise<{ code: number | null; stdout: string; stderr: string }> {
    return { code: await this.exited, stdout: this.stdout, stderr: this.stderr };
  }

  async ready(port: number): Promise<this> {
    await until(
      async () => {
        if (this.child.exitCode !== null) throw new Error(`The process ended:\n${this.stdout}${this.stderr}`);
        return (await fetch(`http://127.0.0.1:${port}/readyz`).catch(() => null))?.ok;
      },
      `${this.child.spawnargs.at(-1)} to be ready`,
    );
    return this;
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.child.kill(signal);
    return this.exited;
  }
}
