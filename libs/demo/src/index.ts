import type { EventDraft, Micros } from '#lib/events';
import { DemoAgent } from './agent.js';
import { SCRIPTS } from './scripts.js';

/** A healthy, a looping and a failing run, each ending at `end`. */
export function demoRuns(tag: string, end: Micros): { session_id: string; events: EventDraft[] }[] {
  return SCRIPTS.map((script) => {
    const { session_id, events, elapsed } = new DemoAgent(`demo-${script.name}-${tag}`, script).run();
    return { session_id, events: events.map((event) => ({ ...event, timestamp: end - elapsed + event.timestamp! })) };
  });
}
