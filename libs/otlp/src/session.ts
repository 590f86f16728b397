import type { EventDraft } from '#lib/events';
import { KEYS } from './conventions.js';
import type { Span } from './span.js';

/** Longer text is content, not a label, and the root's own event holds it. Cutting it could hide a secret's shape. */
const MAX_LABEL = 1024;
const CONTENT = new Set([...KEYS.input, ...KEYS.output, ...KEYS.prompt, ...KEYS.answer]);

/** What the user asked for, if the root span says so in a few words, and otherwise its name. */
function objectiveOf(root: Span['step']): string | null | undefined {
  const isRequest = root.event_type === 'task.ended' && !/^\s*[[{]/.test(root.input ?? '');
  const asked =
    root.attributes.objective ??
    root.messages?.findLast(({ role }) => role === 'user')?.content ??
    (isRequest ? root.input : undefined);
  return asked && asked.length <= MAX_LABEL ? asked : root.name;
}

/** The start and end of the session that a root span stands for. */
export function sessionEvents(root: Span['step']): EventDraft[] {
  const { session_id, context_trace_id, agent, status, error_type, error_message } = root;
  const attributes: Record<string, string> = Object.create(null);
  for (const key in root.attributes) {
    const value = root.attributes[key]!;
    if (value.length <= MAX_LABEL && !CONTENT.has(key) && !key.startsWith('otel.events.')) attributes[key] = value;
  }
  return [
    {
      event_id: `${root.event_id}/start`,
      session_id,
      event_type: 'session.started',
      timestamp: root.started_at != null && root.started_at > 0n ? root.started_at : undefined,
      context_trace_id,
      agent,
      name: objectiveOf(root),
      attributes,
    },
    {
      event_id: `${root.event_id}/stop`,
      session_id,
      event_type: 'session.ended',
      timestamp: root.timestamp,
      context_trace_id,
      status,
      error_type,
      error_message,
      output: root.event_type === 'task.ended' ? root.output : undefined,
    },
  ];
}
