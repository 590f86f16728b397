import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { freePort } from '../../libs/stack/src/ports.js';
import { endChild } from '../../libs/stack/src/system/child.js';
import { awkwardFolder, descendants, isAlive, ROOT } from './stack-helpers.js';

const ADMIN_KEY = 'admin-key-for-the-stack-check';
const PATIENTLY = { timeout: 120_000, interval: 250 };
const dataDir = awkwardFolder();
let port: number;
let stack: ChildProcess;
let output: string;

function launch([program, ...args] = [process.execPath, 'dist/apps/cli/src/main.js', 'stack']) {
  output = '';
  stack = spawn(program!, args, {
    cwd: ROOT,
    env: {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^CAUSELOG_(?!CACHE_DIR)/.test(name))),
      CAUSELOG_DATA_DIR: dataDir,
      CAUSELOG_PORT: String(port),
      CAUSELOG_ADMIN_KEY: ADMIN_KEY,
    },
  });
  for (const stream of [stack.stdout, stack.stderr]) stream?.on('data', (chunk) => (output += chunk));
}

async function call(path: string, body?: object): Promise<any> {
  const response = await fetch(`http://127.0.0.1:${port}/api/v1${path}`, {
    headers: { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json' },
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  });
  return response.json();
}

/** Sends the session's nth event, and waits until all n can be read. */
async function recordEvent(n: number) {
  const event = { event_id: `e${n}`, session_id: 'kept', event_type: 'log' };
  await expect.poll(() => call('/events', event), PATIENTLY).toMatchObject({ accepted: 1 });
  await expect.poll(() => call('/sessions/kept'), PATIENTLY).toMatchObject({ event_count: n });
}

function pidOf(commandLine: RegExp): number {
  const pid = descendants(stack.pid!).find((each) => commandLine.test(readFileSync(`/proc/${each}/cmdline`, 'utf8')));
  if (!pid) throw new Error(`The stack runs nothing like ${commandLine}`);
  return pid;
}

beforeAll(async () => {
  port = await freePort();
});
afterAll(async () => {
  await endChild(stack, 'SIGTERM');
  rmSync(dataDir, { recursive: true });
});

test('a taken API port is refused before anything starts', async () => {
  const squatter = createServer().listen(port, '127.0.0.1');
  launch();
  const [code] = await once(stack, 'close');
  squatter.close();
  expect(code).toBe(1);
  expect(output).toContain(`Cannot listen on 127.0.0.1:${port}`);
  expect(output).not.toContain('Starting');
});

test('records an event, and tells where it serves and where producers connect', async () => {
  launch();
  await recordEvent(1);
  expect(output).toContain(`:${port}`);
  const ports = JSON.parse(readFileSync(join(dataDir, 'stack/ports.json'), 'utf8'));
  const connect = await call('/connect');
  expect(String(connect.kafka_brokers)).toBe(`127.0.0.1:${ports.kafka}`);
  expect(new URL(connect.registry_url).port).toBe(String(ports.registry));
});

test('restarts an app and a service that die', async () => {
  for (const pid of [pidOf(/\0ingest\0$/), pidOf(/apicurio/)]) process.kill(pid, 'SIGKILL');
  await recordEvent(2);
  expect(output).toContain('ingest is down');
  expect(output).toContain('registry is down');
});

test('Ctrl-C ends every process before the command returns', async () => {
  const children = descendants(stack.pid!);
  expect(children.length).toBeGreaterThanOrEqual(7);
  await endChild(stack, 'SIGINT');
  expect(stack.exitCode).toBe(0);
  expect(children.filter(isAlive)).toEqual([]);
});

test('SIGKILL leaves no process either, and the data outlasts both', async () => {
  launch();
  await recordEvent(3);
  const children = descendants(stack.pid!);
  stack.kill('SIGKILL');
  await expect.poll(() => children.filter(isAlive), { timeout: 10_000 }).toEqual([]);
  // Without its pre-script, which would install and build.
  launch(['npm', 'run', '--ignore-scripts', 'stack']);
  await recordEvent(4);
});

test('SIGTERM to npm alone stops the stack in order', async () => {
  const children = descendants(stack.pid!);
  stack.kill('SIGTERM');
  await expect.poll(() => children.filter(isAlive), PATIENTLY).toEqual([]);
  await expect.poll(() => output).toContain('Stopped.');
});
