import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { event } from '../support/events.js';
import { until } from '../support/processes.js';
import { useServer } from '../support/server.js';

const server = useServer(
  { CAUSELOG_EXPIRE_EVERY: '1s', CAUSELOG_COMPACT_EVERY: '1s', CAUSELOG_KAFKA_PARTITIONS: '1' },
  ['api'],
);

/** Records events with a consumer whose clock is behind. */
async function recordDaysAgo(days: number, events: unknown[]) {
  const clock = `${server.dataDir}/clock-${days}.cjs`;
  writeFileSync(clock, `const real = Date.now; Date.now = () => real() - ${days} * 86400000;`);
  await server.start('ingest', {}, ['--require', clock]);
  await server.send(events);
  await server.settled();
  await server.stop('ingest');
}

async function oldChunks(): Promise<number[]> {
  const rows = await server.sql(
    `SELECT pg_total_relation_size(to_regclass(format('%I.%I', chunk_schema, chunk_name)))::int AS bytes
     FROM timescaledb_information.chunks WHERE range_end < now()`,
  );
  return rows.map((row) => row.bytes);
}

test("expiry gives past weeks' disk back, also where one live session keeps a chunk", async () => {
  const bulk = (session: string) =>
    Array.from({ length: 3000 }, () => event(session, 'log', { output: 'some text '.repeat(60) }));
  await recordDaysAgo(60, bulk('oldest'));
  await recordDaysAgo(30, [...bulk('old'), event('zest', 'log', { output: 'still here' })]);
  await recordDaysAgo(0, [event('zest', 'log')]);
  const before = await oldChunks();
  expect(before).toHaveLength(4);
  expect(Math.min(...before)).toBeGreaterThan(500_000);

  await server.start('jobs');
  await server.call('PUT', '/api/v1/retention', { idle_for: '7d' });
  await until(async () => {
    const chunks = await oldChunks();
    return chunks.length === 2 && Math.max(...chunks) < 100_000;
  }, 'the disk to be freed');
  expect(await server.all('/api/v1/sessions/zest/events')).toMatchObject([{ output: 'still here' }, {}]);
  expect(await server.cli(['verify', '--deep'])).toMatchObject({ code: 0 });
});
