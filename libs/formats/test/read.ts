import { readSource } from '#lib/formats';

/** Everything that a source yields, gathered by kind. */
export async function read(source, options = {}) {
  const chunks = Array.isArray(source) ? source : [Buffer.from(source)];
  const result: any = { events: [], runs: [], problems: [], notices: [] };
  for await (const items of readSource(chunks, options)) {
    for (const item of items) {
      if (item.kind === 'format') result.format = item.format;
      else if (item.kind === 'event') result.events.push(item.event);
      else if (item.kind === 'run') {
        result.runs.push(item.events);
        for (const { event } of item.events) result.events.push(event);
      } else result[`${item.kind}s`].push(item);
    }
  }
  result.sessions = [...new Set(result.events.map((event) => event.session_id))];
  result.of = (type) => result.events.filter((event) => event.event_type === type);
  /** Each step of a kind, with the fields of its events merged. */
  result.steps = (kind) => {
    const steps = new Map();
    for (const event of result.events.filter(({ event_type }) => event_type.startsWith(`${kind}.`))) {
      const key = `${event.session_id} ${event.step_id}`;
      const earlier = steps.get(key) ?? { causes: [] };
      const attributes = { ...earlier.attributes, ...event.attributes };
      steps.set(key, { ...earlier, ...event, attributes, causes: [...earlier.causes, ...event.causes] });
    }
    return [...steps.values()];
  };
  return result;
}
