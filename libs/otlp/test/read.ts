import { expect } from 'vitest';
import { readEvent } from '#lib/events';
import { eventsFromOtlp } from '#lib/otlp';
import { span, toProtobuf, traces } from './requests.js';

export const TRACE = '0af7651916cd43dd8448eb211c80319c';

/** The checked events of a request, which must be the same in both encodings. */
export function read(request: object) {
  const signal = 'resourceLogs' in request ? 'logs' : 'traces';
  const json = eventsFromOtlp(request, signal);
  expect(eventsFromOtlp(toProtobuf(request), signal)).toEqual(json);
  expect(json.rejected).toEqual([]);
  return json.events.map(readEvent);
}

/** The one event of a span that has a parent. */
export function readSpan(attributes: object, more: object = {}) {
  const events = read(traces([span(TRACE, 2, 1, attributes, more)]));
  expect(events).toHaveLength(1);
  return events[0]!;
}
