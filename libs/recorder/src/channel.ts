import type { AuditEvent, Via } from '#lib/events';
import type { Project } from '#lib/store';

/** Where Kafka clients should send a project's events. All null in the embedded mode. */
export interface KafkaAddress {
  kafka_brokers: string[] | null;
  registry_url: string | null;
  topic: string | null;
}

/** The channel cannot take events just now. The sender should try again. */
export class ChannelUnavailable extends Error {}

/** How admitted events reach the recorder: through Kafka, or by a direct call. */
export abstract class Channel {
  /** Resolves once the events are durable. */
  abstract send(project: Project, events: AuditEvent[], via: Via): Promise<void>;
  /** Sends a parked record again, byte for byte. */
  abstract resend(project: Project, key: Buffer | null, value: Buffer | null): Promise<void>;
  /** How many acknowledged records are not yet queryable. */
  abstract pending(project: Project): Promise<number>;
  /** Resolves once all that has been acknowledged so far is queryable. */
  abstract catchUp(project: Project): Promise<void>;
  abstract address(project: Project): Promise<KafkaAddress>;
}
