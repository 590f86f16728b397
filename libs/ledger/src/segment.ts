import type { Micros } from '#lib/events';
import { Fields, present } from './fields.js';

/** A run of leaves that belong to one session: its id, the first event's number, and how many there are. */
export type Span = [sessionId: string, first: number, count: number];

/** What the log holds of one recorded batch. */
export interface SegmentHead {
  id: string;
  received_at: Micros;
  size: number;
  root: Buffer;
  /** Lets verification name an event that has been deleted. */
  spans_hash: Buffer;
}

const fields = new Fields();
/** RFC 9162's prefix for a leaf, then the version of the segment encoding. */
const SEGMENT_PREFIX = Buffer.of(0x00, 0x81);

export function hashSpans(spans: Span[]): Buffer {
  fields.start(Buffer.of(0x82));
  for (const [sessionId, first, count] of spans) {
    fields.text(1, present(sessionId)).integer(2, present(first)).integer(3, present(count));
  }
  return fields.hash();
}

/** The segment's leaf in its project's log. Its MAC is taken over this too. */
export function hashSegment(project: string, head: SegmentHead): Buffer {
  return fields
    .start(SEGMENT_PREFIX)
    .text(1, project)
    .text(2, head.id)
    .integer(3, head.received_at)
    .integer(4, head.size)
    .bytes(5, head.root)
    .bytes(6, head.spans_hash)
    .hash();
}
