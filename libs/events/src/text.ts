import { emptyMap } from './event.js';
import type { AuditEvent } from './event.js';

/** The free text of an event: what the ledger only commits to, and what an erasure removes. */
export const TEXT_FIELDS = ['agent', 'name', 'input', 'output', 'error_message', 'messages', 'attributes'] as const;

export function withoutText(event: AuditEvent): AuditEvent {
  return {
    ...event,
    agent: null,
    name: null,
    input: null,
    output: null,
    error_message: null,
    messages: null,
    attributes: emptyMap(),
  };
}

/** The characters in an event's free text. */
export function textLength({ agent, name, input, output, error_message, messages, attributes }: AuditEvent): number {
  let length = 0;
  for (const text of [agent, name, input, output, error_message]) length += text?.length ?? 0;
  for (const { content, tool_calls } of messages ?? []) length += (content?.length ?? 0) + (tool_calls?.length ?? 0);
  for (const key in attributes) length += key.length + attributes[key]!.length;
  return length;
}
