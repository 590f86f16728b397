import { LRUCache } from 'lru-cache';
import { base64 } from '#lib/bundle';
import type { EventLine, SegmentLine } from '#lib/bundle';
import { formatTime, toJsonEvent } from '#lib/events';
import { hashSpans, inclusionRanges, NotVerified, splitHashes, treeOf } from '#lib/ledger';
import type { Checkpoint, Range } from '#lib/ledger';
import { proveSegment } from '#lib/sealing';
import type { Project, SegmentRow, Sql, StoredEvent } from '#lib/store';

interface Proved {
  line: SegmentLine;
  hashOf: (range: Range) => Buffer;
}

/** Proves events to be in their segments, and those in the log of one checkpoint. */
export class Prover {
  /** Interleaved sessions share their segments. */
  private readonly segments = new LRUCache<string, Proved>({
    maxSize: 300_000,
    sizeCalculation: ({ line }) => line.size + 20,
  });

  constructor(
    private readonly project: Project,
    private readonly checkpoint: Checkpoint,
  ) {}

  async prove(sql: Sql, stored: StoredEvent): Promise<{ segment: SegmentLine; event: EventLine }> {
    const { line, hashOf } = this.segments.get(stored.segment_id) ?? (await this.load(sql, stored.segment_id));
    const { number, via, cache_hit, commitment, leaf_index } = stored;
    if (leaf_index < 0 || leaf_index >= line.size)
      throw new NotVerified('An event lies outside its segment; run causelog verify');
    const proof = inclusionRanges(leaf_index, line.size).map((range) => base64(hashOf(range)));
    const event = toJsonEvent(stored.event);
    return {
      segment: line,
      event: {
        type: 'event',
        event,
        number,
        via,
        cache_hit,
        commitment: commitment && base64(commitment),
        leaf_index,
        proof,
      },
    };
  }

  private async load(sql: Sql, id: string): Promise<Proved> {
    const [row] = await sql.query<SegmentRow>('SELECT * FROM segments WHERE id = $1 AND log_index < $2', [
      id,
      this.checkpoint.size,
    ]);
    if (!row) throw new NotVerified("The checkpoint does not cover an event's segment; run causelog verify");
    const log_index = row.log_index!;
    const proof = (await proveSegment(sql, this.project, log_index, this.checkpoint.size)).map(base64);
    const hashes = { root: base64(row.root), spans_hash: base64(hashSpans(row.spans)) };
    const line: SegmentLine = {
      type: 'segment',
      id,
      received_at: formatTime(row.received_at),
      size: row.size,
      ...hashes,
      log_index,
      proof,
    };
    const proved = { line, hashOf: treeOf(splitHashes(row.leaves)) };
    this.segments.set(id, proved);
    return proved;
  }
}
