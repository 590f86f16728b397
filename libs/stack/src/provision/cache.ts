import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { isRoot } from '../system/programs.js';

export const VERSIONS = {
  java: '17',
  kafka: '4.4.0',
  /** The version that this Kafka itself depends on. */
  log4j: '2.25.5',
  /** The last one that Maven Central has in runnable form. */
  apicurio: '2.3.1.Final',
  postgres: '17',
  timescale: '2.19.3',
  /** The Debian release whose source package has that TimescaleDB. */
  timescaleSuite: 'trixie',
  redis: '8',
} as const;

/** Root's home is closed to the user that PostgreSQL then runs as. */
export function cacheDir(): string {
  const { CAUSELOG_CACHE_DIR: chosen, XDG_CACHE_HOME: xdg } = process.env;
  if (chosen) return resolve(chosen);
  return isRoot() ? '/var/cache/causelog' : join(xdg || join(homedir(), '.cache'), 'causelog');
}

export type Tool = 'java' | 'kafka' | 'registry' | 'postgres' | 'redis';
export type Tools = Record<Tool, string>;

/** Where each tool lives. A new version gets a new folder, and leaves running stacks alone. */
export function toolDirs(cache: string): Tools {
  return {
    java: join(cache, `java-${VERSIONS.java}`),
    kafka: join(cache, `kafka-${VERSIONS.kafka}`),
    registry: join(cache, `apicurio-${VERSIONS.apicurio}`),
    postgres: join(cache, `postgres-${VERSIONS.postgres}-timescale-${VERSIONS.timescale}`),
    redis: join(cache, `redis-${VERSIONS.redis}`),
  };
}

/** Written last: conda prefixes cannot be moved, so a tool is built in place. */
export const doneMarker = (toolDir: string): string => join(toolDir, '.complete');

export const javaHome = (tools: Tools): string => join(tools.java, 'lib/jvm');
