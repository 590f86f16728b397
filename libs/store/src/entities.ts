import { table } from './table.js';

// The small tables, which are also read and written through TypeORM's repositories.

export interface Project {
  id: number;
  name: string;
  /** Whose keys sign this project's ledger. */
  installation: string;
  /** How often the ledger has been restarted after a restore. */
  epoch: number;
  redaction: object | null;
  /** How long a session may be idle before it expires, as a span such as `90d`. */
  retention: string | null;
}

export const projects = table<Project>('projects', ['id'], {
  id: 'integer',
  name: 'text',
  installation: 'text',
  epoch: 'integer',
  redaction: 'json',
  retention: 'text',
});

export const ROLES = ['ingest', 'read', 'admin'] as const;
export type Role = (typeof ROLES)[number];

export interface ApiKey {
  id: string;
  /** Null for a key that works in every project. */
  project_id: number | null;
  name: string;
  role: Role;
  hash: Buffer;
  /** Requests a minute. */
  rate_limit: number | null;
  created_at: Date;
  revoked_at: Date | null;
}

export const apiKeys = table<ApiKey>('api_keys', ['id'], {
  id: 'uuid',
  project_id: 'integer',
  name: 'text',
  role: 'text',
  hash: 'bytea',
  rate_limit: 'integer',
  created_at: 'timestamptz',
  revoked_at: 'timestamptz',
});

export interface Alert {
  id: string;
  project_id: number;
  kind: string;
  /** What the alert is about. One alert of a kind fires per subject. */
  subject: string;
  summary: string;
  evidence: object;
  fired_at: Date;
  resolved_at: Date | null;
}

export const alerts = table<Alert>('alerts', ['id'], {
  id: 'uuid',
  project_id: 'integer',
  kind: 'text',
  subject: 'text',
  summary: 'text',
  evidence: 'json',
  fired_at: 'timestamptz',
  resolved_at: 'timestamptz',
});

export interface Delivery {
  id: string;
  project_id: number;
  channel: string;
  body: string;
  attempts: number;
  due_at: Date;
  delivered_at: Date | null;
  last_error: string | null;
}

export const deliveries = table<Delivery>('deliveries', ['id'], {
  id: 'uuid',
  project_id: 'integer',
  channel: 'text',
  body: 'text',
  attempts: 'integer',
  due_at: 'timestamptz',
  delivered_at: 'timestamptz',
  last_error: 'text',
});
