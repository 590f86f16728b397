import type { Format, JsonRecord } from '../format.js';
import { canonicalJson, digest, fieldsOf, isFields } from '../values.js';

/** Our own events, as the API takes and exports them. */
export const causelog: Format<JsonRecord> = {
  name: 'causelog',
  recognises: ({ value }) => isFields(value) && 'event_type' in value && 'session_id' in value,
  reader: ({ out }) => ({
    read({ line, value }) {
      const unnamed = isFields(value) && (fieldsOf(value).event_id ?? '') === '';
      const event = out.checked(line, unnamed ? { ...value, event_id: '-' } : value);
      if (!event) return;
      // The server would make an id up, and then store the event again on every import.
      if (unnamed) event.event_id = out.distinct(digest(canonicalJson(event)), { timed: event.timestamp != null });
      out.push({ kind: 'event', line, event });
    },
    end() {},
  }),
};
