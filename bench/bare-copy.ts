import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import pg from 'pg';
import copyStreams from 'pg-copy-streams';

const TABLES = ['events', 'contents'];

/** Seconds to load the recorded event and content rows, ready in binary form, into two fresh hypertables. */
export async function timeBareCopy(url: string, withIndexes: boolean): Promise<number> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    const dumps: Buffer[] = [];
    for (const table of TABLES) {
      dumps.push(await buffer(client.query(copyStreams.to(`COPY (SELECT * FROM ${table}) TO STDOUT (FORMAT binary)`))));
      await client.query(
        `DROP TABLE IF EXISTS bare_${table}; CREATE TABLE bare_${table} (LIKE ${table} ${withIndexes ? 'INCLUDING INDEXES' : ''})`,
      );
      await client.query(
        `SELECT create_hypertable('bare_${table}', by_range('received_at'), create_default_indexes => false)`,
      );
    }
    await client.query('CHECKPOINT');
    const began = performance.now();
    await client.query('BEGIN');
    for (const [at, table] of TABLES.entries()) {
      const dump = dumps[at]!;
      const megabytes = Array.from({ length: Math.ceil(dump.length / 2 ** 20) }, (_, index) =>
        dump.subarray(index * 2 ** 20, (index + 1) * 2 ** 20),
      );
      await pipeline(megabytes, client.query(copyStreams.from(`COPY bare_${table} FROM STDIN (FORMAT binary)`)));
    }
    await client.query('COMMIT');
    return (performance.now() - began) / 1000;
  } finally {
    await client.end();
  }
}
