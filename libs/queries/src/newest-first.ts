import { z } from 'zod';
import { formatTime } from '#lib/events';
import type { Micros } from '#lib/events';
import type { Sql } from '#lib/store';
import { pageOf, readCursor } from './paging.js';
import type { Page, Paging } from './paging.js';
import { timeInput } from './shapes.js';

/** Pages through the rows of `select`, which have an `id` and the time column `by`. Times come out as text. */
export async function pageNewestFirst(
  sql: Sql,
  select: string,
  values: unknown[],
  by: string,
  { limit, cursor }: Paging,
): Promise<Page<object>> {
  const after = readCursor(cursor, z.tuple([timeInput, z.string()])) ?? ['infinity', ''];
  const next = values.length + 1;
  const rows = await sql.query(
    `SELECT * FROM (${select}) listed WHERE ${by} <= $${next} AND (${by}, id::text) < ($${next}, $${next + 1})
     ORDER BY ${by} DESC, id::text DESC LIMIT ${limit + 1}`,
    [...values, ...after],
  );
  const show = (row: object): object =>
    Object.fromEntries(
      Object.entries(row).map(([name, value]) => [name, typeof value === 'bigint' ? formatTime(value) : value]),
    );
  return pageOf(rows, limit, (row) => [formatTime(row[by] as Micros), row.id], show);
}
