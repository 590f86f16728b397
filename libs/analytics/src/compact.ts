import { sha256 } from '#lib/ledger';
import { GRAINS, Rollups, seriesKey } from '#lib/metrics';
import type { Rollup } from '#lib/metrics';
import { lockDerived } from '#lib/recorder';
import { CopyRows, tables } from '#lib/store';
import type { Database, RollupRow, Sql } from '#lib/store';

const ROWS_AT_ONCE = 10_000;

const seriesOf = (row: Rollup): Buffer => sha256(seriesKey(row)).subarray(0, 16);

/**
 * Sums some pending rollups into minutes, hours and days, and drops what cancels out. Answers are the same before and
 * after. Returns whether there may be more.
 */
async function compactSome(sql: Sql, project_id: number): Promise<boolean> {
  await lockDerived(sql, project_id, 'shared');
  await sql.lock(`compact ${project_id}`);
  const pending = await sql.query<RollupRow>(
    `DELETE FROM rollups WHERE ctid = ANY(ARRAY(SELECT ctid FROM rollups WHERE project_id = $1 AND grain = $2 LIMIT $3)) RETURNING *`,
    [project_id, tables.PENDING, ROWS_AT_ONCE],
  );
  for (const width of pending.length > 0 ? GRAINS : []) {
    const grain = Number(width / 1_000_000n);
    const sums = new Rollups(width);
    for (const row of pending) sums.addRollup(row);
    const changed = sums.rows();
    const existing = await sql.query<RollupRow>(
      `DELETE FROM rollups WHERE ctid = ANY(ARRAY(
         SELECT r.ctid FROM unnest($3::text[], $4::timestamptz[], $5::bytea[]) AS k (kind, "time", series), LATERAL (
           SELECT ctid FROM rollups
           WHERE project_id = $1 AND grain = $2 AND kind = k.kind AND "time" = k."time" AND series = k.series OFFSET 0) r))
       RETURNING *`,
      [project_id, grain, changed.map((row) => row.kind), changed.map((row) => row.time), changed.map(seriesOf)],
    );
    for (const row of existing) sums.addRollup(row);
    const rows = new CopyRows(tables.rollups);
    for (const row of sums.rows()) rows.add({ project_id, grain, series: seriesOf(row) }, row);
    await sql.copy(rows);
  }
  return pending.length === ROWS_AT_ONCE;
}

export async function compactAll(database: Database, projectId: number): Promise<void> {
  while (await database.transaction((sql) => compactSome(sql, projectId)));
}
