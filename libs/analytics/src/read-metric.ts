import { z } from 'zod';
import { ceilTime, EARLIEST, floorTime, LATEST, MINUTE, now } from '#lib/events';
import type { Micros } from '#lib/events';
import { cover, DIMENSIONS, quantileOf } from '#lib/metrics';
import type { Dimension } from '#lib/metrics';
import { BadQuery, pageOf, readCursor, showTime, timeText } from '#lib/queries';
import type { Paging } from '#lib/queries';
import { tables } from '#lib/store';
import type { Project, Sql } from '#lib/store';
import { METRICS } from './catalogue.js';
import type { Metric, MetricName } from './catalogue.js';

export type MetricQuery = Paging & {
  [Key in 'from' | 'to' | 'window' | 'bucket']?: Micros | undefined;
} & { [Key in Dimension]?: string | undefined } & { group_by?: Dimension[] | undefined; quantile?: number | undefined };

export const metricShape = z.object({
  from: timeText.nullable().describe('The range that was used, in whole minutes; null where it is open'),
  to: timeText.nullable(),
  data: z.array(
    z.object({
      time: timeText.nullable(),
      group: z.record(z.string(), z.string().nullable()),
      value: z.number().nullable(),
      count: z.number().describe('The steps or sessions behind the value'),
    }),
  ),
  next_cursor: z.string().nullable(),
});

type Row = Record<Dimension, string | null> & {
  time: Micros;
  value: number;
  count: number;
  buckets: number[];
  counts: number[];
};

const LAST_MINUTE = floorTime(LATEST, MINUTE);
const clamp = (time: Micros): Micros => (time < EARLIEST ? EARLIEST : time > LAST_MINUTE ? LAST_MINUTE : time);

function rangeOf({ from, to, window }: MetricQuery): { from: Micros | null; to: Micros | null } {
  if (window !== undefined && from !== undefined) throw new BadQuery('Give from or window, not both');
  const end = to ?? (window === undefined ? null : now());
  const start = window === undefined ? (from ?? null) : end! - window;
  if (start !== null && end !== null && start > end) throw new BadQuery('from is later than to');
  return {
    from: start === null ? null : clamp(floorTime(start, MINUTE)),
    to: end === null ? null : clamp(ceilTime(end, MINUTE)),
  };
}

function aggregate({ sql }: Metric, groups: string): string {
  if (sql)
    return `SELECT ${groups}, ${sql.value} AS value, ${sql.count} AS "count" FROM picked GROUP BY ${groups} HAVING ${sql.count} > 0`;
  return `SELECT ${groups}, sum(n) AS "count", array_agg(bucket ORDER BY bucket) AS buckets, array_agg(n::float8 ORDER BY bucket) AS counts
    FROM (SELECT ${groups}, bucket, sum(n) AS n FROM picked, unnest(latency_buckets, latency_counts) AS h (bucket, n)
          GROUP BY ${groups}, bucket HAVING sum(n) > 0) summed
    GROUP BY ${groups}`;
}

export async function readMetric(
  sql: Sql,
  project: Project,
  name: MetricName,
  query: MetricQuery,
): Promise<z.infer<typeof metricShape>> {
  const metric: Metric = METRICS[name];
  const { bucket = null, limit } = query;
  if (bucket !== null && bucket % MINUTE !== 0n) throw new BadQuery('bucket must be a whole number of minutes');
  if (metric.sql && query.quantile !== undefined) throw new BadQuery('Only latencies take a quantile');
  const range = rangeOf(query);
  const [from, to] = [range.from ?? EARLIEST, range.to ?? LAST_MINUTE];
  const stretches = [{ grain: BigInt(tables.PENDING), from, to }, ...cover(from, to, bucket)];
  const dimensions = [...new Set(query.group_by)];
  const filters = DIMENSIONS.filter((dimension) => query[dimension] !== undefined);
  const groups = ['slot', ...dimensions].join(', ');
  const skip = readCursor(query.cursor, z.int().min(0)) ?? 0;

  const rows = await sql.query<Row>(
    `WITH picked AS (
       SELECT date_bin(make_interval(secs => $6), r."time", 'epoch') AS slot, r.*
       FROM unnest($3::integer[], $4::timestamptz[], $5::timestamptz[]) AS s (grain, since, until), LATERAL (
         SELECT * FROM rollups WHERE project_id = $1 AND grain = s.grain AND kind = ANY($2) AND "time" >= s.since AND "time" < s.until
         ${filters.map((dimension, at) => `AND ${dimension} = $${at + 7}`).join(' ')} OFFSET 0) r)
     SELECT slot AS "time", * FROM (${aggregate(metric, groups)}) found ORDER BY ${groups} LIMIT ${limit + 1} OFFSET ${skip}`,
    [
      project.id,
      metric.kinds,
      stretches.map((stretch) => Number(stretch.grain / 1_000_000n)),
      stretches.map((stretch) => stretch.from),
      stretches.map((stretch) => stretch.to),
      bucket === null ? null : Number(bucket / 1_000_000n),
      ...filters.map((dimension) => query[dimension]),
    ],
  );

  const page = pageOf(
    rows,
    limit,
    () => skip + limit,
    (row): z.infer<typeof metricShape>['data'][number] => ({
      time: showTime(row.time ?? range.from),
      group: Object.fromEntries(dimensions.map((dimension) => [dimension, row[dimension]])),
      value: metric.sql ? row.value : quantileOf(row.buckets, row.counts, query.quantile ?? 0.5),
      count: row.count,
    }),
  );
  if (rows.length === 0 && bucket === null && dimensions.length === 0) {
    page.data.push({ time: showTime(range.from), group: {}, value: metric.none ?? null, count: 0 });
  }
  return { from: showTime(range.from), to: showTime(range.to), ...page };
}
