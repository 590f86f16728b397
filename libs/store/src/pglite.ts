import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import { callbackify } from 'node:util';
import { Worker } from 'node:worker_threads';
import lockfile from 'proper-lockfile';
import { SetupError } from '#lib/settings';
import type { Connection } from './database.js';
import type { Reply, Request } from './pglite-worker.js';

/** The type of the wire protocol's last message, which would end PGlite itself. */
const TERMINATE = 0x58;
const RECLAIM_AFTER_BYTES = 32 * 1024 * 1024;

class Engine {
  private readonly worker: Worker;
  private readonly waiting: ((reply: Reply) => void)[] = [];
  readonly ready = this.reply();

  constructor(folder: string) {
    this.worker = new Worker(new URL('./pglite-worker.js', import.meta.url), { workerData: folder });
    this.worker.on('message', (reply: Reply) => this.waiting.shift()!(reply));
  }

  call(request: Request): Promise<Reply> {
    this.worker.postMessage(request);
    return this.reply();
  }

  async close(): Promise<void> {
    await this.call({ close: true });
    await this.worker.terminate();
  }

  private async reply(): Promise<Reply> {
    const reply = await new Promise<Reply>((resolve) => this.waiting.push(resolve));
    if (reply.error) throw Object.assign(new Error(reply.error.message), reply.error);
    return reply;
  }
}

/** Stands in for a socket, so that pg and TypeORM work as they do in a cluster. */
function socketTo(engine: Engine): Duplex {
  const socket: Duplex = new Duplex({
    read() {},
    writev: callbackify(async (chunks: { chunk: Buffer }[]): Promise<void> => {
      const wire = Buffer.concat(chunks.map(({ chunk }) => chunk));
      if (wire[0] === TERMINATE) socket.destroy();
      else socket.push((await engine.call({ wire })).wire);
    }),
  });
  return Object.assign(socket, {
    setNoDelay() {},
    ref() {},
    unref() {},
    connect: () => setImmediate(() => socket.emit('connect')),
  });
}

/** A first start that is killed halfway must not leave half a database. */
async function create(folder: string): Promise<void> {
  const draft = `${folder}.new`;
  rmSync(draft, { recursive: true, force: true });
  const engine = new Engine(draft);
  await engine.ready;
  await engine.close();
  renameSync(draft, folder);
}

/** PGlite in the data folder, which only one process may have open. */
export async function embeddedConnection(dataDir: string): Promise<Connection> {
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const folder = join(dataDir, 'database');
  // The lock of a killed process goes stale before the retries run out.
  const release = await lockfile
    .lock(folder, { realpath: false, stale: 8000, update: 1000, retries: { retries: 40, factor: 1, minTimeout: 250 } })
    .catch(() => {
      throw new SetupError(`Another process is using ${dataDir}. Stop it, or set CAUSELOG_DATA_DIR to another folder.`);
    });
  if (!existsSync(folder)) await create(folder);
  const engine = new Engine(folder);
  await engine.ready;
  return {
    pool: {
      max: 1,
      idleTimeoutMillis: 0,
      user: 'postgres',
      database: 'postgres',
      ssl: false,
      stream: () => socketTo(engine),
    },
    async bulkLoad(_client, copy, chunks) {
      await engine.call({ copy, bytes: Buffer.concat(chunks) });
    },
    // PGlite has neither autovacuum nor a checkpointer, so its log and its dead rows would only grow.
    async reclaim(database) {
      const due = 'SELECT FROM pg_control_checkpoint() WHERE pg_current_wal_lsn() - redo_lsn > $1';
      if ((await database.query(due, [RECLAIM_AFTER_BYTES])).length === 0) return;
      await database.query('VACUUM');
      await database.query('CHECKPOINT');
    },
    async close() {
      await engine.close();
      await release();
    },
  };
}
