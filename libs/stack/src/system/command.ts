import { type ChildProcess, spawn, type StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';

/** The uid and gid of `nobody`. */
export const NOBODY = 65534;

export interface Command {
  program: string;
  args: string[];
  cwd?: string;
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  asNobody?: boolean;
}

export interface TiedOptions {
  stdio: StdioOptions;
  /** What the kernel sends the child when this process dies. */
  orphanSignal: NodeJS.Signals;
  detached?: boolean;
}

/** Starts a child that cannot outlive this process, even if this one is killed with SIGKILL. */
export function spawnTied(command: Command, options: TiedOptions): ChildProcess {
  const { orphanSignal, ...rest } = options;
  const user = command.asNobody ? [`--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'] : [];
  return spawn('setpriv', [...user, `--pdeathsig=${orphanSignal}`, '--', command.program, ...command.args], {
    ...rest,
    cwd: command.cwd,
    env: { ...process.env, ...command.env },
  });
}

export const lastLines = (text: string): string => text.trimEnd().split('\n').slice(-25).join('\n');

export interface RunOptions {
  input?: string;
  /** A held lock. The child shares it, so it stays held until the child is gone too. */
  lock?: number;
}

/** Runs a command to its end. A failure carries the end of its output. */
export async function run(command: Command, { input, lock }: RunOptions = {}): Promise<void> {
  const child = spawnTied(command, {
    stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe', lock ?? 'ignore'],
    orphanSignal: 'SIGTERM',
  });
  const output: Buffer[] = [];
  child.stdout?.on('data', (chunk: Buffer) => output.push(chunk));
  child.stderr?.on('data', (chunk: Buffer) => output.push(chunk));
  // A child that quits without reading is reported by its exit code.
  child.stdin?.on('error', () => {}).end(input);
  const [code, signal] = await once(child, 'close');
  if (code !== 0) {
    const text = lastLines(Buffer.concat(output).toString());
    throw new Error(`${basename(command.program)} failed (${signal ?? `exit ${code}`}):\n${text}`);
  }
}
