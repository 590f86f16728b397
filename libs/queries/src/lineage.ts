import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { missingStep } from '#lib/graph';
import type { SessionRow, Sql, StepRow } from '#lib/store';
import { showNode } from './graph.js';
import type { GraphNode } from './graph.js';
import { NotFound, readCursor, writeCursor } from './paging.js';
import type { Page, Paging } from './paging.js';

/** A step, which need not be stored: a cause in another session may never have come. */
interface Ref {
  session_key: number | null;
  session_id: string;
  step_id: string;
}

type Walk = (sql: Sql, project: number, start: Ref) => Promise<Ref[]>;

// OFFSET 0 keeps each hop an index look-up.
const ANCESTORS = `WITH RECURSIVE up AS (
    SELECT step_id, parent_step_id FROM steps WHERE session_key = $1 AND step_id = $2
    UNION
    SELECT s.* FROM up, LATERAL (
      SELECT step_id, parent_step_id FROM steps WHERE session_key = $1 AND step_id = up.parent_step_id OFFSET 0) s
  ) SELECT step_id FROM up`;

const OUTSIDE_CAUSE = `SELECT s.key AS session_key, from_session_id AS session_id, from_step_id AS step_id
  FROM edges e LEFT JOIN sessions s ON s.project_id = e.project_id AND s.session_id = e.from_session_id
  WHERE e.session_key = $1 AND e.step_id IN ($2, '') AND from_session_id <> $3
  ORDER BY e.step_id DESC, kind = 'depends_on', from_session_id, from_step_id LIMIT 1`;

/** Up the parents, then on from the root to what caused it in another session. */
const why: Walk = async (sql, _project, start) => {
  const path = new Map<string, Ref>();
  for (let at: Ref | undefined = start; at;) {
    const found = await sql.query<{ step_id: string }>(ANCESTORS, [at.session_key, at.step_id]);
    const chain: { step_id: string }[] = found.length > 0 ? found : [at];
    for (const { step_id } of chain) {
      const id = JSON.stringify([at.session_id, step_id]);
      // Sessions may cause one another in a circle.
      if (path.has(id)) return [...path.values()].toReversed();
      path.set(id, { ...at, step_id });
    }
    [at] = await sql.query<Ref>(OUTSIDE_CAUSE, [at.session_key, chain.at(-1)!.step_id, at.session_id]);
  }
  return [...path.values()].toReversed();
};

// An edge to '' leads to a whole session, and so on to its roots.
const DOWNSTREAM = `WITH RECURSIVE down (session_key, session_id, step_id) AS (
    SELECT $2::bigint, $3::text COLLATE "C", $4::text COLLATE "C"
    UNION
    SELECT next.* FROM down, LATERAL (
      SELECT session_key, down.session_id, step_id FROM steps WHERE session_key = down.session_key AND parent_step_id = down.step_id
      UNION ALL
      SELECT session_key, down.session_id, step_id FROM steps WHERE down.step_id = '' AND session_key = down.session_key AND parent_step_id IS NULL
      UNION ALL
      SELECT session_key, (SELECT session_id FROM sessions WHERE key = session_key), step_id FROM edges
      WHERE project_id = $1 AND from_session_id = down.session_id AND from_step_id = down.step_id
      OFFSET 0) next
  ) SELECT * FROM down WHERE step_id <> '' OFFSET 1`;

/** Everything downstream, nearest first. */
const impact: Walk = (sql, project, { session_key, session_id, step_id }) =>
  sql.query<Ref>(DOWNSTREAM, [project, session_key, session_id, step_id]);

const WALKS = { why, impact };
/** Without this, paging through a walk would repeat the whole walk for every page. */
const unfinished = new LRUCache<string, Ref[]>({
  maxSize: 1_000_000,
  sizeCalculation: (refs) => refs.length,
  ttl: 300_000,
});

export async function pageLineage(
  sql: Sql,
  session: SessionRow,
  stepId: string,
  direction: keyof typeof WALKS,
  { limit, cursor }: Paging,
): Promise<Page<GraphNode>> {
  const exists = await sql.query('SELECT FROM steps WHERE session_key = $1 AND step_id = $2', [session.key, stepId]);
  if (exists.length === 0) throw new NotFound('This session has no such step');
  const [token, skip] = readCursor(cursor, z.tuple([z.uuid(), z.int().min(0)])) ?? [randomUUID(), 0];
  const name = JSON.stringify([session.key, stepId, direction, token]);
  const start = { session_key: session.key, session_id: session.session_id, step_id: stepId };
  const all = unfinished.get(name) ?? (await WALKS[direction](sql, session.project_id, start));
  const more = skip + limit < all.length;
  if (more) unfinished.set(name, all);
  else unfinished.delete(name);

  const refs = all.slice(skip, skip + limit);
  const rows = await sql.query<StepRow>(
    `SELECT s.* FROM unnest($1::bigint[], $2::text[]) WITH ORDINALITY AS k (key, id, at)
     LEFT JOIN LATERAL (SELECT * FROM steps WHERE session_key = k.key AND step_id = k.id OFFSET 0) s ON true ORDER BY k.at`,
    [refs.map((ref) => ref.session_key), refs.map((ref) => ref.step_id)],
  );
  const data = refs.map((ref, at) =>
    showNode(ref.session_id, rows[at]!.step_id === null ? missingStep(ref.step_id) : rows[at]!),
  );
  return { data, next_cursor: more ? writeCursor([token, skip + limit]) : null };
}
