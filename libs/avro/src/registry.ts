import { SchemaRegistry, SchemaType } from '@kafkajs/confluent-schema-registry';
import { Logger } from '@nestjs/common';
import type avsc from 'avsc';
import { InvalidEvent } from '#lib/events';
import { safeType } from './types.js';
import { EVENT_SCHEMA } from './wire.js';

const TIMEOUT_MS = 10_000;

interface RegistryApi {
  Subject: { register(request: { subject: string; body: object }): Promise<{ data(): { id: number } }> };
}

export class Registry {
  private readonly client: SchemaRegistry;
  private lastFailure = '';

  /** A user name and password in the URL are sent as basic authentication. */
  constructor(address: string) {
    const url = new URL(address);
    const auth = { username: decodeURIComponent(url.username), password: decodeURIComponent(url.password) };
    this.client = new SchemaRegistry(
      {
        host: url.origin + url.pathname.replace(/\/$/, ''),
        ...(url.username && { auth }),
        retry: { retries: 1 },
        middlewares: [() => ({ request: (request) => request.enhance({ timeout: TIMEOUT_MS }) })],
      },
      { [SchemaType.AVRO]: { typeHook: safeType } },
    );
  }

  /** Registers our schema for a topic, and returns its id. */
  async register(topic: string): Promise<number> {
    // The client's own `register` insists on setting the subject's compatibility level, which is the operator's to choose.
    const { Subject } = (this.client as unknown as { api: RegistryApi }).api;
    try {
      const response = await Subject.register({ subject: `${topic}-value`, body: { schema: EVENT_SCHEMA } });
      this.lastFailure = '';
      return response.data().id;
    } catch (error) {
      // The api passes the error on to its caller, and the operator would see nothing.
      const { message } = error as Error;
      if (message !== this.lastFailure) new Logger('Registry').warn(message);
      this.lastFailure = message;
      throw error;
    }
  }

  /** A writer's schema, or why its records can never be read. An outage throws, so that the caller waits. */
  async writer(id: number): Promise<avsc.Type | InvalidEvent> {
    try {
      const schema = await this.client.getSchema(id);
      return 'typeName' in schema
        ? (schema as unknown as avsc.Type)
        : new InvalidEvent(`schema ${id} is not an Avro schema`);
    } catch (error) {
      const { status, message } = error as Error & { status?: number };
      if (status === 404) return new InvalidEvent(`the registry has no schema with the id ${id}`);
      if (status === undefined) return new InvalidEvent(`schema ${id} cannot be read: ${message}`);
      throw error;
    }
  }
}
