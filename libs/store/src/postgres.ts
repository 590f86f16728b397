import { pipeline } from 'node:stream/promises';
import copyStreams from 'pg-copy-streams';
import type { Connection, Database } from './database.js';

/** A chunk with no more rows than this is quick to rewrite. */
const FEW_ROWS = 20_000;

/** By chunk, how many rows had ever been deleted from it at the last look. */
const seenDeleted = new Map<string, number>();

/** False if the chunk was in use, or an open snapshot made it keep its deleted rows. */
async function rewrite(database: Database, chunk: string, liveRows: number): Promise<boolean> {
  const look = async (): Promise<{ relfilenode: number; reltuples: number }> =>
    (await database.query<never>('SELECT relfilenode, reltuples FROM pg_class WHERE oid = $1::regclass', [chunk]))[0]!;
  const before = await look();
  await database.query(`VACUUM (FULL, SKIP_LOCKED) ${chunk}`);
  const after = await look();
  return after.relfilenode !== before.relfilenode && after.reltuples <= liveRows;
}

/**
 * Autovacuum makes room for new rows, but none come to a chunk whose week is over. One that expiry has emptied is
 * dropped. One that a few long-lived sessions or the service's own events keep alive is rewritten.
 */
async function reclaim(database: Database): Promise<void> {
  const chunks = await database.query<{ table: string; chunk: string; since: bigint; until: bigint; deleted: number }>(
    `SELECT hypertable_name AS "table", format('%I.%I', chunk_schema, chunk_name) AS chunk, range_start AS since, range_end AS until,
       pg_stat_get_tuples_deleted(format('%I.%I', chunk_schema, chunk_name)::regclass) AS deleted
     FROM timescaledb_information.chunks WHERE hypertable_schema = current_schema() AND range_end < now() - interval '1 hour'`,
  );
  for (const { table, chunk, since, until, deleted } of chunks) {
    if (seenDeleted.get(chunk) === deleted) continue;
    const { length: rows } = await database.query(`SELECT FROM ${chunk} LIMIT ${FEW_ROWS + 1}`);
    if (rows === 0) {
      await database.transaction(async (sql) => {
        // Waiting behind a long reader would hold up every query behind us. The next turn tries again.
        await sql.query(`SET LOCAL lock_timeout = '2s'`);
        await sql.query('SELECT drop_chunks($1, older_than => $2::timestamptz, newer_than => $3::timestamptz)', [
          table,
          until,
          since,
        ]);
      });
    } else if (rows <= FEW_ROWS && deleted > 0 && !(await rewrite(database, chunk, rows))) {
      continue;
    }
    seenDeleted.set(chunk, deleted);
  }
}

/** PostgreSQL with TimescaleDB. TLS is set in the URL, by `sslmode` and `sslrootcert`. */
export function postgresConnection(url: string): Connection {
  return {
    pool: {
      connectionString: url,
      application_name: 'causelog',
      connectionTimeoutMillis: 10_000,
      idleTimeoutMillis: 300_000,
      keepAlive: true,
    },
    reclaim,
    bulkLoad: (client, target, chunks) =>
      pipeline(chunks, client.query(copyStreams.from(`COPY ${target} FROM STDIN (FORMAT binary)`))),
  };
}
