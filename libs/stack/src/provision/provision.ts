import { closeSync, existsSync } from 'node:fs';
import { chmod, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../system/command.js';
import { takeLock } from '../system/lock.js';
import { isRoot } from '../system/programs.js';
import { whyUnavailable } from './availability.js';
import { cacheDir, doneMarker, type Tool, toolDirs, type Tools, VERSIONS } from './cache.js';
import { condaCreate } from './conda.js';
import { installKafka, installRegistry } from './maven.js';
import { installPostgres } from './postgres.js';
import type { Workshop } from './workshop.js';

interface Step {
  tool: Tool;
  title: string;
  install(workshop: Workshop): Promise<void>;
}

const STEPS: Step[] = [
  {
    tool: 'java',
    title: `Java ${VERSIONS.java} and Maven`,
    install: (shop) => condaCreate(shop, shop.tools.java, [`openjdk=${VERSIONS.java}`, 'maven=3']),
  },
  { tool: 'kafka', title: `Apache Kafka ${VERSIONS.kafka}`, install: installKafka },
  { tool: 'registry', title: `Apicurio Registry ${VERSIONS.apicurio}`, install: installRegistry },
  {
    tool: 'postgres',
    title: `PostgreSQL ${VERSIONS.postgres} with TimescaleDB ${VERSIONS.timescale}`,
    install: installPostgres,
  },
  {
    tool: 'redis',
    title: `Redis ${VERSIONS.redis}`,
    install: (shop) => condaCreate(shop, shop.tools.redis, [`redis-server=${VERSIONS.redis}`]),
  },
];

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true });

/** Installs what the cache lacks. Safe to interrupt, and to run twice at once. */
export async function provision(log: (line: string) => void): Promise<Tools> {
  const reason = whyUnavailable();
  if (reason) throw new Error(reason);
  const cache = cacheDir();
  const tools = toolDirs(cache);
  const missing = (): Step[] => STEPS.filter(({ tool }) => !existsSync(doneMarker(tools[tool])));
  if (missing().length === 0) return tools;

  // A strict umask must not hide the programs from the user that PostgreSQL runs as.
  if (await mkdir(cache, { recursive: true })) await chmod(cache, 0o755);
  const lock = await lockCache(cache, log);
  const scratch = join(cache, 'causelog-scratch');
  const workshop: Workshop = { tools, scratch, run: (command) => run(command, { lock }) };
  try {
    await remove(scratch);
    await mkdir(scratch);
    for (const { tool, title, install } of missing()) {
      log(`Installing ${title} into ${cache} (first run only)`);
      await remove(tools[tool]);
      await install(workshop);
      if (isRoot()) await workshop.run({ program: 'chmod', args: ['-R', 'a+rX', tools[tool]] });
      await writeFile(doneMarker(tools[tool]), '');
    }
  } finally {
    await remove(scratch).finally(() => closeSync(lock));
  }
  return tools;
}

async function lockCache(cache: string, log: (line: string) => void): Promise<number> {
  const path = join(cache, 'causelog.lock');
  let lock = await takeLock(path, 0);
  if (lock === null) {
    log(`Waiting for another process that is installing into ${cache}`);
    lock = await takeLock(path, 3600);
  }
  if (lock === null) throw new Error(`Another process has held ${path} for an hour.`);
  return lock;
}
