import { LRUCache } from 'lru-cache';
import { checkSize, readProducerEvent, textLength } from '#lib/events';
import type { AuditEvent } from '#lib/events';
import { compileRules, redactEvent } from '#lib/redaction';
import type { Rules } from '#lib/redaction';
import type { Project } from '#lib/store';

const compiled = new LRUCache<string, Rules>({
  max: 200,
  memoMethod: (settings) => compileRules(JSON.parse(settings)),
});

export function rulesOf(project: Project): Rules | undefined {
  return project.redaction === null ? undefined : compiled.memo(JSON.stringify(project.redaction));
}

/** The gate that every producer's event passes: it is checked, then redacted. Throws `InvalidEvent`. */
export function admitter(project: Project): (raw: unknown) => AuditEvent {
  const rules = rulesOf(project);
  return (raw) => {
    const event = readProducerEvent(raw);
    const length = textLength(event);
    redactEvent(event, rules);
    // A marker may be longer than its secret. What we acknowledge must still be within the limit when ingest reads it.
    if (textLength(event) > length) checkSize(event, 'once redacted, the event');
    return event;
  };
}
