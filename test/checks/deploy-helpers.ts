import { execFileSync } from 'node:child_process';
import { closeSync, cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { condaCreate } from '../../libs/stack/src/provision/conda.js';
import { run } from '../../libs/stack/src/system/command.js';
import { takeLock } from '../../libs/stack/src/system/lock.js';
import { ROOT } from './stack-helpers.js';

export interface ComposeService {
  image?: string;
  command: string[];
  environment: Record<string, string | null>;
  healthcheck: { test: string[] };
  ports?: { host_ip: string; published: string; target: number }[];
  volumes?: { source: string; target: string }[];
}

const COMPOSE_HOME = join(ROOT, 'node_modules/.cache/compose');
/** Compose as a program of its own, which needs no engine to read a file. */
export const COMPOSE = join(COMPOSE_HOME, 'bin/docker-compose');

export async function installCompose(): Promise<void> {
  mkdirSync(dirname(COMPOSE_HOME), { recursive: true });
  const lock = await takeLock(`${COMPOSE_HOME}.lock`, 600);
  try {
    if (existsSync(COMPOSE)) return;
    rmSync(COMPOSE_HOME, { recursive: true, force: true });
    await condaCreate({ run }, COMPOSE_HOME, ['docker-compose']);
  } finally {
    if (lock !== null) closeSync(lock);
  }
}

/** docker-compose.yml as Compose reads it, given these variables and no others. */
export function composeConfig(env: Record<string, string> = {}): Record<string, ComposeService> {
  const json = execFileSync(COMPOSE, ['--env-file=/dev/null', 'config', '--format=json'], {
    cwd: ROOT,
    env: { HOME: process.env['HOME'], ...env },
    encoding: 'utf8',
  });
  return JSON.parse(json.replaceAll('$$', '$')).services;
}

export interface Image {
  workdir: string;
  entrypoint: string[];
  env: Record<string, string>;
}

/** Follows deploy/Dockerfile's steps in plain folders, with this machine's Node for the base image. */
export async function replayDockerfile(dir: string): Promise<Image> {
  const image: Image = { workdir: '', entrypoint: [], env: {} };
  const build = join(dir, 'build');
  const sources = execFileSync('git', ['ls-files', '-zco', '--exclude-standard'], { cwd: ROOT })
    .toString()
    .split('\0')
    .filter((file) => file && existsSync(join(ROOT, file)));

  for (const line of readFileSync(join(ROOT, 'deploy/Dockerfile'), 'utf8').split('\n')) {
    const [verb, ...args] = line.split(' ');
    if (verb === 'FROM') {
      image.workdir = image.workdir ? join(dir, 'final') : build;
      mkdirSync(image.workdir, { recursive: true });
    } else if (verb === 'COPY' && args[0] === '--from=build') {
      const [, from, to] = args as [string, string, string];
      renameSync(from.replace('/app', build), join(image.workdir, to.endsWith('/') ? basename(from) : to));
    } else if (verb === 'COPY') {
      for (const file of args[0] === '.' ? sources : args.slice(0, -1)) cpSync(join(ROOT, file), join(build, file));
    } else if (verb === 'RUN' && image.workdir === build) {
      // The last stage's RUN lines change the image's system, so they are not for this machine.
      await run({ program: 'sh', args: ['-c', args.join(' ')], cwd: build });
    } else if (verb === 'ENV') {
      Object.assign(image.env, Object.fromEntries(args.map((pair) => pair.split(/=(.*)/))));
    } else if (verb === 'ENTRYPOINT') {
      image.entrypoint = JSON.parse(args.join(' '));
    }
  }
  return image;
}
