import type { Batch } from '#lib/kafka';
import type { Database, Project, Sql } from '#lib/store';
import type { Topic } from './topics.js';

/** By partition, the offset of the first record that is not yet recorded. */
export async function storedOffsets(database: Database, project: Project, topic: Topic): Promise<Map<number, number>> {
  const rows = await database.query<{ partition: number; next_offset: number }>(
    'SELECT "partition", next_offset FROM kafka_offsets WHERE project_id = $1 AND source = $2',
    [project.id, topic.source],
  );
  return new Map(rows.map((row) => [row.partition, row.next_offset]));
}

/** False, with nothing changed, if the database has lost records before this batch. */
export async function advanceOffset(sql: Sql, project: Project, topic: Topic, batch: Batch): Promise<boolean> {
  const values = [project.id, topic.source, batch.partition, batch.next];
  const rows = await (batch.stored === 0
    ? sql.query(
        `INSERT INTO kafka_offsets VALUES ($1, $2, $3, $4)
         ON CONFLICT (project_id, source, "partition") DO UPDATE SET next_offset = $4 RETURNING 1`,
        values,
      )
    : sql.query(
        `UPDATE kafka_offsets SET next_offset = $4
         WHERE project_id = $1 AND source = $2 AND "partition" = $3 AND next_offset >= $5 RETURNING 1`,
        [...values, batch.stored],
      ));
  return rows.length > 0;
}
