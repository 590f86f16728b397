// PGlite blocks its thread, so it has one of its own.
import fs from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { PGlite } from '@electric-sql/pglite';

/** Bytes of PostgreSQL's wire protocol, a bulk load, or the end. Each gets one reply, in order. */
export type Request = { wire: Uint8Array } | { copy: string; bytes: Uint8Array<ArrayBuffer> } | { close: true };
export type Reply = { wire?: Uint8Array; error?: { message: string; code?: string } };

interface NodeFs {
  stream_ops: { fsync?(stream: { nfd?: number }): number };
}

// By default PGlite passes -F, and its file system ignores both fsync and fdatasync.
const database = await PGlite.create(workerData as string, {
  startParams: [...PGlite.defaultStartParams.filter((flag) => flag !== '-F'), '-c', 'wal_sync_method=fsync'],
});
(database.Module as unknown as { NODEFS: NodeFs }).NODEFS.stream_ops.fsync = ({ nfd }) => {
  // A directory has no descriptor here.
  if (nfd !== undefined) fs.fsyncSync(nfd);
  return 0;
};

async function answer(request: Request): Promise<Reply> {
  if ('wire' in request) return { wire: (await database.execProtocolRaw(request.wire)).slice() };
  if ('close' in request) await database.close();
  else
    await database.query(`COPY ${request.copy} FROM '/dev/blob' (FORMAT binary)`, [], {
      blob: new Blob([request.bytes]),
    });
  return {};
}

const port = parentPort!;
let turn = Promise.resolve();
port.on('message', (request: Request) => {
  turn = turn
    .then(() => answer(request))
    .catch(({ message, code }) => ({ error: { message, code } }))
    .then((reply) => port.postMessage(reply));
});
port.postMessage({});
