import { chown, writeFile } from 'node:fs/promises';
import { totalmem } from 'node:os';
import { join } from 'node:path';
import { LOOPBACK } from '../ports.js';
import { type Command, NOBODY, run } from '../system/command.js';
import { type Config, configLines, createFolderOnce } from '../system/files.js';
import { isRoot } from '../system/programs.js';
import type { ServiceSpec, Site } from './spec.js';

/** Both the user and the database. */
export const DATABASE = 'causelog';

/** Server settings that docker-compose.yml repeats; a check keeps the two equal. */
export const POSTGRES_SETTINGS: Config = {
  shared_preload_libraries: 'timescaledb',
  max_connections: 200,
  // Each chunk that a query touches takes locks.
  max_locks_per_transaction: 256,
  max_wal_size: '4GB',
  checkpoint_timeout: '15min',
  wal_buffers: '64MB',
  work_mem: '16MB',
  maintenance_work_mem: '256MB',
  random_page_cost: 1.1,
  jit: 'off',
  default_toast_compression: 'lz4',
};

function sharedBuffers(): string {
  const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return `${Math.max(128, Math.min(1024, Math.floor(memory / 8 / 2 ** 20)))}MB`;
}

export function postgresSpec({ dataDir, tools, ports }: Site, password: string): ServiceSpec {
  const home = join(dataDir, 'postgres');
  // PostgreSQL refuses root, and `nobody` may have no way down to the data folder (under root's
  // home, say). So it starts inside the folder, and knows it only as its working directory.
  const inside = (cwd: string, name: string, args: string[]): Command => ({
    program: join(tools.postgres, 'bin', name),
    args,
    cwd,
    env: { PGDATA: isRoot() ? '/proc/self/cwd' : cwd, LC_ALL: 'C' },
    asNobody: isRoot(),
  });
  const settings = configLines({
    ...POSTGRES_SETTINGS,
    listen_addresses: LOOPBACK,
    port: ports.postgres,
    unix_socket_directories: '',
    shared_buffers: sharedBuffers(),
    timezone: 'UTC',
    // A container's /dev/shm is often too small for parallel queries.
    dynamic_shared_memory_type: 'sysv',
  });

  async function initialise(draft: string): Promise<void> {
    if (isRoot()) await chown(draft, NOBODY, NOBODY);
    await run(
      inside(draft, 'initdb', [
        `--username=${DATABASE}`,
        '--encoding=UTF8',
        '--locale=C',
        '--locale-provider=builtin',
        '--builtin-locale=C.UTF-8',
        '--auth=reject',
      ]),
    );
    await run(inside(draft, 'postgres', ['--single', '-c', 'exit_on_error=on', 'postgres']), {
      input: `ALTER ROLE ${DATABASE} PASSWORD '${password}'\nCREATE DATABASE ${DATABASE}\n`,
    });
    await writeFile(join(draft, 'pg_hba.conf'), `host all all ${LOOPBACK}/32 scram-sha-256\n`, {
      flush: true,
    });
  }

  async function checkReach(): Promise<void> {
    const args = ['-x', join(tools.postgres, 'bin/postgres')];
    await run({ program: 'test', args, asNobody: true }).catch((cause: unknown) => {
      throw new Error(
        `PostgreSQL refuses to run as root, and the user nobody cannot reach ${tools.postgres}. Set CAUSELOG_CACHE_DIR to a folder that every user can read.`,
        { cause },
      );
    });
  }

  return {
    name: 'postgres',
    ports: [ports.postgres],
    async prepare(): Promise<void> {
      if (isRoot()) await checkReach();
      await createFolderOnce(home, initialise);
    },
    command: inside(
      home,
      'postgres',
      settings.map((setting) => `--${setting}`),
    ),
    readyLine: 'database system is ready to accept connections',
    // SIGTERM would wait for every client to leave, and SIGKILL would orphan the backends.
    stopSignal: 'SIGINT',
    killSignal: 'SIGQUIT',
  };
}
