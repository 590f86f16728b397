// Reads a project's log. Nothing read here is trusted until it has been checked against a signature.
import {
  consistencyRanges,
  Frontier,
  hashSegment,
  hashSpans,
  inclusionRanges,
  joinNodes,
  nodesOf,
  NotVerified,
  verifyConsistency,
  verifyInclusion,
} from '#lib/ledger';
import type { Checkpoint, NodeId, Range, SegmentHead } from '#lib/ledger';
import type { Generation, Keyring } from '#lib/keyring';
import type { Project, SegmentRow, Sql } from '#lib/store';

export type SegmentSummary = Omit<SegmentRow, 'leaves'>;
export const SEGMENT_SUMMARY = 'id, project_id, log_index, received_at, size, root, key_id, mac, spans';

export function headOf({ id, received_at, size, root, spans }: SegmentSummary): SegmentHead {
  return { id, received_at, size, root, spans_hash: hashSpans(spans) };
}

/** The segment's leaf in the log; null if its row is too mangled to have one. */
export function entryOf(project: Project, segment: SegmentSummary): Buffer | null {
  try {
    return hashSegment(project.name, headOf(segment));
  } catch {
    return null;
  }
}

/** Whether this segment was written by a holder of our keys. */
export function hasTrueMac(keyring: Keyring, segment: SegmentSummary, entry: Buffer | null): entry is Buffer {
  const keys: Generation | undefined = keyring.find(segment.key_id);
  return entry !== null && keys !== undefined && keys.mac('segment', entry).equals(segment.mac);
}

async function readNodes(sql: Sql, project: Project, nodes: NodeId[]): Promise<Buffer[]> {
  const rows = await sql.query<{ hash: Buffer | null }>(
    `SELECT (SELECT hash FROM log_nodes WHERE project_id = $1 AND level = k.level AND "index" = k."index" LIMIT 1)
     FROM unnest($2::integer[], $3::bigint[]) WITH ORDINALITY AS k (level, "index", at) ORDER BY at`,
    [project.id, nodes.map((node) => node.level), nodes.map((node) => node.index)],
  );
  if (rows.some(({ hash }) => hash?.length !== 32)) throw new NotVerified("a part of the log's tree is missing");
  return rows.map(({ hash }) => hash!);
}

async function hashRanges(sql: Sql, project: Project, ranges: Range[]): Promise<Buffer[]> {
  const groups = ranges.map(nodesOf);
  const hashes = await readNodes(sql, project, groups.flat());
  return groups.map((nodes) => joinNodes(hashes.splice(0, nodes.length)));
}

export async function readFrontier(sql: Sql, project: Project, size: number): Promise<Frontier> {
  return new Frontier(size, await readNodes(sql, project, nodesOf([0, size])));
}

export function proveSegment(sql: Sql, project: Project, index: number, size: number): Promise<Buffer[]> {
  return hashRanges(sql, project, inclusionRanges(index, size));
}

/** Whether the checkpoint covers this segment, in the place that its row gives. */
export async function isInLog(
  sql: Sql,
  project: Project,
  segment: SegmentSummary,
  checkpoint: Checkpoint | null,
): Promise<boolean> {
  const [entry, index] = [entryOf(project, segment), segment.log_index];
  if (!entry || !checkpoint || index === null || index < 0 || index >= checkpoint.size) return false;
  try {
    return verifyInclusion(
      entry,
      index,
      checkpoint.size,
      await proveSegment(sql, project, index, checkpoint.size),
      checkpoint.root,
    );
  } catch (error) {
    if (error instanceof NotVerified) return false;
    throw error;
  }
}

export function proveConsistency(sql: Sql, project: Project, older: number, size: number): Promise<Buffer[]> {
  return hashRanges(sql, project, consistencyRanges(older, size));
}

/** Throws unless `latest` is `older`, or grew from it by appending. */
export async function requireExtends(
  sql: Sql,
  project: Project,
  older: Checkpoint,
  latest: Checkpoint | null,
): Promise<void> {
  const size = latest?.size ?? 0;
  if (size < older.size)
    throw new NotVerified(`it covers ${older.size} segments, but the log has only ${size}: its tail is gone`);
  const proof = await proveConsistency(sql, project, older.size, size);
  if (!verifyConsistency(older.size, size, proof, older.root, latest!.root)) {
    throw new NotVerified(`the log's first ${older.size} segments are not the ones that it covers`);
  }
}

export async function latestNote(sql: Sql, project: Project): Promise<string | null> {
  const [row] = await sql.query<{ note: string }>(
    'SELECT note FROM checkpoints WHERE project_id = $1 ORDER BY id DESC LIMIT 1',
    [project.id],
  );
  return row?.note ?? null;
}
