import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { now, readEvent, SERVICE_PREFIX, SERVICE_SESSION } from '#lib/events';
import { redactEvent } from '#lib/redaction';
import type { Project, Sql } from '#lib/store';
import { Recorder } from './recorder.js';

/** The acts that verification must know of, because they account for what is no longer there. */
export const ERASURE = 'erasure';
export const EXPIRY = 'expiry';

export interface Act {
  /** The event type, without its prefix. */
  type: string;
  /** The key or command that did it. */
  actor: string;
  attributes?: Record<string, unknown>;
  /** The sessions that it concerns, each with the number of its next event. Ids are never redacted. */
  sessions?: { session_id: string; next_number: number }[];
}

/** Writes the service's own acts to the ledger. No producer can: these never pass through Kafka. */
@Injectable()
export class ServiceLog {
  constructor(private readonly recorder: Recorder) {}

  /** Records the act in the transaction that carries it out, so that neither exists without the other. */
  write(sql: Sql, project: Project, { type, actor, attributes, sessions = [] }: Act): Promise<void> {
    const event = readEvent({
      event_id: randomUUID(),
      session_id: SERVICE_SESSION,
      event_type: SERVICE_PREFIX + type,
      timestamp: now(),
      agent: actor,
      attributes,
      causes: sessions.map(({ session_id, next_number }) => ({ kind: 'session', session_id, step_id: next_number })),
    });
    redactEvent(event);
    return this.recorder.record(sql, project, [{ event, via: 'service' }]);
  }
}
