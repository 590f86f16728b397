import type { Loading, Need, Step } from '#lib/graph';
import { binaryArray } from '#lib/store';
import type { Sql, StepRow } from '#lib/store';

// OFFSET 0 keeps each hop an index look-up, and the LIMIT stops the recursion early.
const walk = (first: string, next: string): string => `
  SELECT found.* FROM unnest($1::bigint[], $2::text[], $3::integer[]) AS need (key, id, most), LATERAL (
    WITH RECURSIVE walk AS (
      SELECT * FROM steps WHERE session_key = need.key AND ${first} = need.id
      UNION ALL
      SELECT s.* FROM walk, LATERAL (SELECT * FROM steps WHERE session_key = need.key AND ${next} OFFSET 0) s
    ) SELECT * FROM walk LIMIT need.most) found`;

const QUERIES = {
  up: walk('step_id', 'step_id = walk.parent_step_id'),
  down: walk('parent_step_id', 'parent_step_id = walk.step_id'),
};

async function load(sql: Sql, needs: [number, Need][]): Promise<Map<number, Step[]>> {
  const bySession = new Map<number, Step[]>();
  for (const direction of ['up', 'down'] as const) {
    const some = needs.filter(([, need]) => need.direction === direction);
    if (some.length === 0) continue;
    const values = [
      binaryArray(
        'bigint',
        some.map(([key]) => key),
      ),
      binaryArray(
        'text',
        some.map(([, need]) => need.step_id),
      ),
      binaryArray(
        'integer',
        some.map(([, need]) => need.limit),
      ),
    ];
    for (const row of await sql.query<StepRow>(QUERIES[direction], values)) {
      if (!bySession.get(row.session_key)?.push(row)) bySession.set(row.session_key, [row]);
    }
  }
  return bySession;
}

/** Runs the folds of many sessions, by key, side by side, so that their requests for steps share queries. */
export async function runFolds<T>(sql: Sql, folds: Map<number, Loading<T>>): Promise<Map<number, T>> {
  const results = new Map<number, T>();
  let loaded = new Map<number, Step[]>();
  while (results.size < folds.size) {
    const needs: [number, Need][] = [];
    for (const [key, fold] of folds) {
      if (results.has(key)) continue;
      const turn = fold.next(loaded.get(key) ?? []);
      if (turn.done) results.set(key, turn.value);
      else for (const need of turn.value) needs.push([key, need]);
    }
    loaded = await load(sql, needs);
  }
  return results;
}

/** All of these sessions' stored steps, a page at a time. */
export function storedSteps(sql: Sql, sessionKeys: number[]): AsyncGenerator<StepRow[]> {
  return sql.stream<StepRow>('SELECT * FROM steps WHERE session_key = ANY($1)', [sessionKeys]);
}
