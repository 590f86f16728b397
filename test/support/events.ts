let made = 0;

/** A JSON event with an id of its own. */
export function event(session_id: string, event_type: string, fields: object = {}): any {
  return { event_id: `e${made++}`, session_id, event_type, ...fields };
}

/** A step that one `*.ended` event tells in full. */
export function span(
  session_id: string,
  kind: string,
  step_id: string,
  parent_step_id: string | null,
  fields: object = {},
): any {
  return event(session_id, `${kind}.ended`, { step_id, parent_step_id, ...fields });
}

export const at = (seconds: number): string => new Date(Date.UTC(2026, 5, 1) + seconds * 1000).toISOString();
