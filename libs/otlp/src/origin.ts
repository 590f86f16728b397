import { hash } from 'node:crypto';
import type { EventDraft } from '#lib/events';
import { redactText } from '#lib/redaction';
import { identifier } from './call.js';
import { KEYS, LABELS } from './conventions.js';
import { eachAttribute, keep, toText } from './values.js';
import type { Fields } from './values.js';

/** What an attribute is taken to cost in memory, besides its text. */
export const ATTRIBUTE_BYTES = 64;
const MAX_COPIED_BYTES = 8 * 1024;

/** Makes an id from content. Ids are never redacted, so a secret must not be guessable from one. */
export function digest(content: unknown): string {
  return hash('sha256', redactText(toText(content))).slice(0, 32);
}

/**
 * The attributes of a resource or scope, which many records share. A small set is copied onto each record's event.
 * A large one becomes one `log` event in each session, which the others name.
 */
export class Origin {
  readonly conversation: string | undefined;
  /** What one copy of `copied` costs. */
  readonly copiedBytes: number;
  readonly bytes: number;
  private readonly attributes: Record<string, string> = Object.create(null);
  private readonly copied: [string, string][];
  private readonly eventId: string | undefined;
  private readonly sessions = new Set<string>();

  constructor(
    private readonly kind: 'resource' | 'scope',
    { name, version, attributes }: Fields,
  ) {
    if (name) this.attributes['otel.scope.name'] = toText(name);
    if (version) this.attributes['otel.scope.version'] = toText(version);
    eachAttribute(attributes, (key, value) => keep(this.attributes, key, toText(value)));
    this.conversation = KEYS.conversation.map((key) => identifier(this.attributes[key])).find(Boolean);

    this.copied = Object.entries(this.attributes);
    this.bytes = size(this.copied);
    if (this.bytes > MAX_COPIED_BYTES) {
      this.eventId = `${kind}-${digest(Object.fromEntries(this.copied.toSorted(([a], [b]) => (a < b ? -1 : 1))))}`;
      this.copied = [...this.copied.filter(isLabel), [`otel.${kind}_event`, this.eventId]];
    }
    this.copiedBytes = size(this.copied);
  }

  /** The record's own attributes keep their keys. */
  copyOnto(attributes: Record<string, string>): void {
    for (const [key, value] of this.copied) keep(attributes, key, value, this.kind);
  }

  /** The event that holds a large set, the first time that a session needs it. */
  eventFor(session: string): EventDraft | undefined {
    if (this.eventId === undefined || this.sessions.has(session)) return undefined;
    this.sessions.add(session);
    const { eventId, kind, attributes } = this;
    return { event_id: eventId, session_id: session, event_type: 'log', name: `otel.${kind}`, attributes };
  }
}

const ALWAYS_COPIED = new Set<string>(['service.name', ...LABELS]);

function isLabel([key]: [string, string]): boolean {
  return ALWAYS_COPIED.has(key);
}

function size(entries: [string, string][]): number {
  return entries.reduce((sum, [key, value]) => sum + key.length + value.length + ATTRIBUTE_BYTES, 0);
}
