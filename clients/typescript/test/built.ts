import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import lockfile from 'proper-lockfile';
import { onTestFinished } from 'vitest';

export const run = promisify(execFile);
export const clientFolder = fileURLToPath(new URL('..', import.meta.url));
const entry = join(clientFolder, 'dist/index.js');

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** The URL of the built client, which tests must use because its sending thread runs JavaScript. */
export async function builtClient() {
  const release = await lockfile.lock(join(clientFolder, 'package.json'), {
    stale: 60_000,
    retries: { retries: 600, factor: 1, minTimeout: 200 },
  });
  try {
    const sources = ['src', '../../libs/redaction/src', '../../avro'].flatMap((folder) =>
      readdirSync(join(clientFolder, folder), { recursive: true }).map((name) => join(clientFolder, folder, name)),
    );
    if (sources.some((path) => changedAt(path) > changedAt(entry)))
      await run('npm', ['run', 'build'], { cwd: clientFolder });
  } finally {
    await release();
  }
  return pathToFileURL(entry).href;
}

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'causelog-client-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts a program that has `causelog` imported. Its promise has the `child`, and does not reject. */
export function agentRunner(clientUrl) {
  return (program, env) => {
    const source = `import * as causelog from '${clientUrl}';\ncauselog.configure({ exitTimeoutMs: 60_000 });\n${program}`;
    const running = run(process.execPath, ['--input-type=module', '-e', source], {
      env: { PATH: process.env.PATH, CAUSELOG_SPILL_DIR: temporaryFolder(), ...env },
    });
    onTestFinished(() => void running.child.kill('SIGKILL'));
    const finished = running.then((result) => ({ ...result, code: 0 })).catch((error) => error);
    return Object.assign(finished, { child: running.child });
  };
}

/** A session as the server has it: its totals, its events, and its steps as `kind name status < parent's name`. */
export async function recorded(server, id) {
  await server.settled();
  const path = `/api/v1/sessions/${id}`;
  const { nodes, edges } = await server.get(`${path}/graph`);
  const nameOf = (stepId) => nodes.find((node) => node.step_id === stepId)?.name ?? '';
  return {
    session: await server.get(path),
    events: await server.all(`${path}/events?limit=1000`),
    nodes,
    edges,
    steps: nodes
      .map((node) => `${node.kind} ${node.name} ${node.status} < ${nameOf(node.parent_step_id)}`.trim())
      .sort(),
  };
}
