import { z } from 'zod';
import { TOKEN_FIELDS } from '#lib/events';
import { countedCostNanos, countsTokens, isOwnStep } from '#lib/graph';
import type { Step } from '#lib/graph';
import type { EdgeRow, SessionRow, Sql, StepRow } from '#lib/store';
import { pageOf, readCursor } from './paging.js';
import type { Paging } from './paging.js';
import { NODE_FLAGS, showTime } from './shapes.js';
import type { edgeShape, graphShape, nodeShape } from './shapes.js';

export type GraphNode = z.infer<typeof nodeShape>;

const FLAGGED: Record<(typeof NODE_FLAGS)[number], (step: Step) => boolean> = {
  cycle: (step) => step.cut_parent_id !== null,
  bad_time: (step) => step.bad_time,
  cache_hit: (step) => step.cache_hit,
  wrapper: (step) => step.kind === 'llm' && !isOwnStep(step),
  tokens_are_total: (step) =>
    !step.cache_hit && !countsTokens(step) && TOKEN_FIELDS.some((field) => step[field] !== null),
  cost_is_total: (step) => !step.cache_hit && step.cost_usd !== null && countedCostNanos(step) === null,
};

export function showNode(session_id: string, step: Step): GraphNode {
  return {
    session_id,
    step_id: step.step_id,
    parent_step_id: step.parent_step_id,
    kind: step.kind,
    name: step.name,
    agent: step.agent,
    status: step.status,
    error_type: step.error_type,
    started_at: showTime(step.started_at),
    ended_at: showTime(step.ended_at),
    duration_ms: step.duration_ms,
    provider: step.provider,
    model_requested: step.model_requested,
    model_served: step.model_served,
    input_tokens: step.input_tokens,
    output_tokens: step.output_tokens,
    cache_read_tokens: step.cache_read_tokens,
    cache_write_tokens: step.cache_write_tokens,
    reasoning_tokens: step.reasoning_tokens,
    cost_usd: step.cost_usd,
    flags: NODE_FLAGS.filter((flag) => FLAGGED[flag](step)),
  };
}

/** A page of nodes in story order, with the edges that lead to them. */
export async function pageGraph(
  sql: Sql,
  session: SessionRow,
  { limit, cursor }: Paging,
): Promise<z.infer<typeof graphShape>> {
  const after = readCursor(cursor, z.tuple([z.string(), z.string()])) ?? ['', ''];
  await sql.preferIndexOrder();
  const rows = await sql.query<StepRow>(
    `SELECT * FROM steps WHERE session_key = $1 AND position >= '' AND (position, step_id) > ($2, $3)
     ORDER BY position, step_id LIMIT $4`,
    [session.key, ...after, limit + 1],
  );
  const { data: nodes, next_cursor } = pageOf(
    rows,
    limit,
    (row) => [row.position, row.step_id],
    (row) => showNode(session.session_id, row),
  );
  const causes = await sql.query<EdgeRow>(
    'SELECT * FROM edges WHERE session_key = $1 AND step_id = ANY($2) ORDER BY step_id, from_session_id, from_step_id, kind',
    [session.key, nodes.map((node) => node.step_id)],
  );
  const edges: z.infer<typeof edgeShape>[] = [
    ...nodes.flatMap(({ parent_step_id: from, step_id: to }) => (from === null ? [] : [{ from, to, kind: 'parent' }])),
    ...causes.map(({ from_step_id: from, step_id: to, kind, from_session_id }) =>
      from_session_id === session.session_id ? { from, to, kind } : { from, to, kind, from_session_id },
    ),
  ];
  return { nodes, edges, next_cursor };
}
