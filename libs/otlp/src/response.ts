import type { EventDraft } from '#lib/events';
import { pack } from './protobuf.js';
import type { Signal } from './protobuf.js';

export const PROTOBUF = 'application/x-protobuf';
export const JSON_TYPE = 'application/json';
export type OtlpType = typeof PROTOBUF | typeof JSON_TYPE;

const REASONS_SHOWN = 20;

/** One reason for each record whose events were refused. A root span's further events are `<its id>/…`. */
export function refusedRecords(events: EventDraft[], refused: { index: number; reason: string }[]): string[] {
  const reasons = new Map<string, string>();
  for (const { index, reason } of refused) {
    const { session_id, event_id } = events[index]!;
    const [record] = event_id.split('/');
    reasons.set(`${session_id} ${record}`, `${record}: ${reason}`);
  }
  return [...reasons.values()];
}

/** The body of a 200. Full success is an empty message. */
export function exportResponse(type: OtlpType, signal: Signal, rejected: string[]): Buffer {
  if (rejected.length === 0) return Buffer.from(type === PROTOBUF ? '' : '{}');
  const more = rejected.length > REASONS_SHOWN ? `; and ${rejected.length - REASONS_SHOWN} more` : '';
  const errorMessage = rejected.slice(0, REASONS_SHOWN).join('; ') + more;
  if (type === PROTOBUF) return pack('ExportResponse', { partialSuccess: { rejected: rejected.length, errorMessage } });
  const count = signal === 'traces' ? 'rejectedSpans' : 'rejectedLogRecords';
  return Buffer.from(JSON.stringify({ partialSuccess: { [count]: String(rejected.length), errorMessage } }));
}

const INVALID_ARGUMENT = 3;
const INTERNAL = 13;
/** `google.rpc.Code` by HTTP status. */
const RPC_CODES: Record<number, number> = { 401: 16, 403: 7, 404: 5, 413: 8, 429: 8, 503: 14 };

/** The body of any failure: a `google.rpc.Status`. */
export function statusResponse(type: OtlpType, httpStatus: number, message: string): Buffer {
  const status = { code: RPC_CODES[httpStatus] ?? (httpStatus < 500 ? INVALID_ARGUMENT : INTERNAL), message };
  return type === PROTOBUF ? pack('RpcStatus', status) : Buffer.from(JSON.stringify(status));
}
