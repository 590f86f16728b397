import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { z } from 'zod';
import { parseSpan } from '#lib/events';

export const VERSION: string = createRequire(import.meta.url)('#root/package.json').version;

/** A fault in the set-up that the operator must mend. Shown as its message alone. */
export class SetupError extends Error {}

const port = z.coerce.number().int().min(0).max(65_535);
const list = z.string().transform((text) => text.split(',').map((item) => item.trim()));
const httpUrl = z.url({ protocol: /^https?$/ });

/** A span such as `5m`, in microseconds. */
export const span = z.string().transform((text, context) => {
  const micros = parseSpan(text);
  if (micros === null) context.addIssue('expected a span such as 30s, 5m, 2h or 7d');
  return micros ?? z.NEVER;
});

const file = z.string().transform((path, context) => {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    context.addIssue((error as Error).message);
    return z.NEVER;
  }
});

// Each is read from CAUSELOG_ and its name in capitals. docs/settings.md describes them.
const schema = z.object({
  port: port.default(4700),
  host: z.string().default('127.0.0.1'),
  health_port: port.optional(),
  data_dir: z
    .string()
    .default('.causelog')
    .transform((path) => resolve(path)),
  admin_key: z
    .string()
    .regex(/^[!-~]+$/, 'expected printable ASCII without spaces')
    .optional(),

  database_url: z.url({ protocol: /^postgres(ql)?$/ }).optional(),
  redis_url: z.url({ protocol: /^rediss?$/ }).optional(),
  redis_ca_file: file.optional(),
  registry_url: httpUrl.optional(),
  registry_public_url: httpUrl.optional(),

  kafka_brokers: list.optional(),
  kafka_public_brokers: list.optional(),
  kafka_tls: z.stringbool().default(false),
  kafka_ca_file: file.optional(),
  kafka_cert_file: file.optional(),
  kafka_key_file: file.optional(),
  kafka_sasl_mechanism: z.enum(['plain', 'scram-sha-256', 'scram-sha-512']).optional(),
  kafka_sasl_username: z.string().optional(),
  kafka_sasl_password: z.string().optional(),
  kafka_topic_prefix: z
    .string()
    .regex(/^[\w.-]+$/)
    .default('causelog.events.'),
  kafka_partitions: z.coerce.number().int().min(1).default(6),
  kafka_replicas: z.coerce.number().int().min(1).optional(),
  kafka_retention: span.prefault('7d'),

  seal_every: span.prefault('5s'),
  checkpoint_webhook_url: httpUrl.optional(),
  checkpoint_topic: z
    .string()
    .regex(/^[\w.-]+$/)
    .optional(),
  verify_every: span.prefault('10s'),
  expire_every: span.prefault('10m'),
  parked_retention: span.prefault('14d'),

  alert_webhook_url: httpUrl.optional(),
  alert_webhook_secret: z
    .string()
    .regex(/^(whsec_)?(?:[\w+/]{4})+(?:[\w+/]{2}==|[\w+/]{3}=)?$/, 'expected whsec_ and base64')
    .optional(),
  alert_every: span.prefault('10s'),
  alert_window: span.prefault('5m'),
  alert_failure_rate: z.coerce.number().gt(0).max(1).default(0.25),
  alert_min_steps: z.coerce.number().int().min(1).default(10),
});

export type Settings = z.infer<typeof schema>;

/** Nest's token for `Settings`. */
export const SETTINGS = Symbol('settings');

const variable = (name: PropertyKey): string => `CAUSELOG_${String(name).toUpperCase()}`;
export const SETTING_NAMES = Object.keys(schema.shape).map(variable);

export function readSettings(env: NodeJS.ProcessEnv = process.env): Settings {
  // Compose passes an unset variable on as an empty one.
  const given = Object.keys(schema.shape).map((name) => [name, env[variable(name)] || undefined]);
  const result = schema.safeParse(Object.fromEntries(given));
  if (result.success) return result.data;
  throw new SetupError(result.error.issues.map((issue) => `${variable(issue.path[0]!)}: ${issue.message}`).join('\n'));
}

/** A setting that this process cannot do without. */
export function required<K extends keyof Settings>(settings: Settings, name: K): NonNullable<Settings[K]> {
  const value = settings[name];
  if (value == null) throw new SetupError(`${variable(name)} is not set; docs/settings.md describes it`);
  return value;
}
