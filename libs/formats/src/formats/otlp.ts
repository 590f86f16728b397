import { eventsFromOtlpJson } from '#lib/otlp';
import type { Format, JsonRecord } from '../format.js';
import { fieldsOf } from '../values.js';

const SIGNALS = ['resourceSpans', 'resourceLogs', 'resource_spans', 'resource_logs', 'batches'];

/** Export requests. The events are those that the OTLP routes make, so a span that came both ways is stored once. */
export const otlp: Format<JsonRecord> = {
  name: 'otlp',
  recognises: ({ value }) => SIGNALS.some((key) => key in fieldsOf(value) || key in fieldsOf(fieldsOf(value).trace)),
  reader: ({ out }) => ({
    read({ line, value }) {
      const { events, rejected } = eventsFromOtlpJson(value);
      for (const reason of rejected) out.problem(line, reason);
      for (const draft of events) {
        const event = out.checked(line, draft);
        if (event) out.push({ kind: 'event', line, event });
      }
    },
    end() {},
  }),
};
