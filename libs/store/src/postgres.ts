import { pipeline } from 'node:stream/promises';
import copyStreams from 'pg-copy-streams';
import type { Connection } from './database.js';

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
    bulkLoad: (client, target, bytes) =>
      pipeline([bytes], client.query(copyStreams.from(`COPY ${target} FROM STDIN (FORMAT binary)`))),
  };
}
