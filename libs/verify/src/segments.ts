import type { Keyring } from '#lib/keyring';
import { NotVerified } from '#lib/ledger';
import type { Checkpoint } from '#lib/ledger';
import { entryOf, hasTrueMac, isInLog, readFrontier, requireExtends } from '#lib/sealing';
import type { Project, SegmentRow, Sql } from '#lib/store';
import type { Report } from './faults.js';

const SEGMENTS_AT_ONCE = 500;

function blame(segment: SegmentRow, message: string, report: Report): void {
  // The spans are as suspect as the rest, but they are the best lead there is.
  const [only, ...others] = Array.isArray(segment.spans) ? segment.spans : [];
  const session_id = others.length === 0 && typeof only?.[0] === 'string' ? only[0] : undefined;
  report({ kind: 'segment', message, segment_id: segment.id, session_id });
}

/** Those of these segments that our keys wrote. This is the only check that an unsealed segment can have. */
export function withTrueMacs(project: Project, keyring: Keyring, segments: SegmentRow[], report: Report): SegmentRow[] {
  return segments.filter((segment) => {
    if (hasTrueMac(keyring, segment, entryOf(project, segment))) return true;
    blame(segment, 'The segment was not written with our keys, or has been rewritten', report);
    return false;
  });
}

/** The sealed segments from `from` on that hold about `events` events, and the index after them. */
export async function readSealed(
  sql: Sql,
  project: Project,
  from: number,
  size: number,
  events: number,
): Promise<{ segments: SegmentRow[]; to: number }> {
  const where = 'FROM segments WHERE project_id = $1 AND log_index >= $2 AND log_index < $3 ORDER BY log_index';
  let to = Math.min(from + SEGMENTS_AT_ONCE, size);
  let total = 0;
  for (const segment of await sql.query<SegmentRow>(`SELECT log_index, size ${where}`, [project.id, from, to])) {
    if (total < events) total += segment.size;
    else to = Math.min(to, Math.max(segment.log_index!, from + 1));
  }
  return { segments: await sql.query<SegmentRow>(`SELECT * ${where}`, [project.id, from, to]), to };
}

async function areInLog(
  sql: Sql,
  project: Project,
  segments: SegmentRow[],
  from: number,
  checkpoint: Checkpoint,
): Promise<boolean> {
  const entries = segments.map((segment, at) => (segment.log_index === from + at ? entryOf(project, segment) : null));
  if (entries.includes(null)) return false;
  try {
    const frontier = await readFrontier(sql, project, from);
    for (const entry of entries) frontier.append(entry!);
    await requireExtends(sql, project, { ...checkpoint, size: frontier.size, root: frontier.root() }, checkpoint);
    return true;
  } catch (error) {
    if (error instanceof NotVerified) return false;
    throw error;
  }
}

/** Those of the segments from `from` up to `to` that the checkpoint covers in these very places. */
export async function withPlacesInLog(
  sql: Sql,
  project: Project,
  { segments, from, to }: { segments: SegmentRow[]; from: number; to: number },
  checkpoint: Checkpoint,
  report: Report,
): Promise<SegmentRow[]> {
  // One proof serves the whole run. Only when it fails is each segment tried alone.
  if (segments.length === to - from && (await areInLog(sql, project, segments, from, checkpoint))) return segments;
  for (let index = from; index < to; index++) {
    const count = segments.filter((segment) => segment.log_index === index).length;
    if (count !== 1)
      report({
        kind: 'segment',
        message: `Sealed segment ${index} of the log is ${count === 0 ? 'gone' : 'there twice'}`,
      });
  }
  const covered: SegmentRow[] = [];
  for (const segment of segments) {
    if (await isInLog(sql, project, segment, checkpoint)) covered.push(segment);
    else blame(segment, `The checkpoint does not cover this segment as number ${segment.log_index} of the log`, report);
  }
  return covered;
}
