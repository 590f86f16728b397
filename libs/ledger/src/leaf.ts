// Stored trails must verify for ever: add tags, but never change or reuse one. docs/ledger.md is the specification.
import { compareText } from '#lib/events';
import type { AuditEvent, Message, Recorded } from '#lib/events';
import { Fields, present } from './fields.js';

const fields = new Fields();
/** RFC 9162's prefix for a leaf, then the version of the event encoding. */
const EVENT_PREFIX = Buffer.of(0x00, 0x01);

/** The address of a message within its session. */
export function hashMessage(salt: Buffer, message: Message): Buffer {
  return fields
    .start(salt)
    .text(0x51, message.role)
    .text(0x52, message.content)
    .text(0x53, message.name)
    .text(0x54, message.tool_calls)
    .text(0x55, message.tool_call_id)
    .hash();
}

/** Stands for an event's free text. `messageHashes` are those of its messages, end to end. */
export function commitToText(salt: Buffer, event: AuditEvent, messageHashes: Buffer | null): Buffer {
  fields
    .start(salt)
    .text(0x41, event.agent)
    .text(0x42, event.name)
    .text(0x43, event.input)
    .text(0x44, event.output)
    .text(0x45, event.error_message)
    .bytes(0x46, messageHashes);
  for (const key of Object.keys(event.attributes).toSorted(compareText)) {
    fields.text(0x47, key).text(0x48, event.attributes[key]!);
  }
  return fields.hash();
}

/** `commitToText` for a caller that has no use for the messages' hashes. */
export function commitmentOf(salt: Buffer, event: AuditEvent): Buffer {
  const hashes = event.messages && Buffer.concat(event.messages.map((message) => hashMessage(salt, message)));
  return commitToText(salt, event, hashes);
}

export function hashEvent(project: string, recorded: Recorded): Buffer {
  const { event } = recorded;
  fields
    .start(EVENT_PREFIX)
    .text(1, project)
    .text(2, event.session_id)
    .integer(3, recorded.number)
    .integer(4, recorded.received_at)
    .text(5, recorded.via)
    .text(6, event.event_id)
    .text(7, event.event_type)
    .integer(8, event.timestamp)
    .text(9, event.context_trace_id)
    .text(10, event.producer_id)
    .integer(11, event.seq)
    .integer(12, event.monotonic_ns)
    .text(13, event.step_id)
    .text(14, event.parent_step_id);
  for (const cause of event.causes) {
    fields.text(15, present(cause.kind)).text(16, present(cause.step_id)).text(17, cause.session_id);
  }
  return fields
    .integer(18, event.started_at)
    .text(19, event.status)
    .text(20, event.error_type)
    .text(21, event.provider)
    .text(22, event.model_requested)
    .text(23, event.model_served)
    .integer(24, event.input_tokens)
    .integer(25, event.output_tokens)
    .integer(26, event.cache_read_tokens)
    .integer(27, event.cache_write_tokens)
    .integer(28, event.reasoning_tokens)
    .float(29, event.cost_usd)
    .integer(30, recorded.cache_hit ? 1 : null)
    .bytes(31, recorded.commitment)
    .hash();
}
