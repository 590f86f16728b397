import { createPrivateKey, X509Certificate } from 'node:crypto';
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

const url = (...schemes: string[]): z.ZodURL =>
  z
    .url({
      protocol: new RegExp(`^(${schemes.join('|')})$`),
      error: `expected a ${schemes.map((scheme) => `${scheme}://`).join(' or ')} URL`,
    })
    .refine((text) => !/%(?![\da-f]{2})/i.test(text), 'write a % in a URL as %25');
const httpUrl = url('http', 'https');

/** A span such as `5m`, in microseconds. */
export const span = z.string().transform((text, context) => {
  const micros = parseSpan(text);
  if (micros === null) context.addIssue('expected a span such as 30s, 5m, 2h or 7d');
  return micros ?? z.NEVER;
});

/** The text of a PEM file. Node would take a file of anything else as an empty list of authorities. */
const pemFile = (what: string, parse: (text: string) => unknown): z.ZodType<string, string> =>
  z.string().transform((path, context) => {
    try {
      const text = readFileSync(path, 'utf8');
      parse(text);
      return text;
    } catch (error) {
      // Without the path, which may be a key that was pasted in its place.
      context.addIssue(`expected the path of ${what} in PEM (${(error as NodeJS.ErrnoException).code})`);
      return z.NEVER;
    }
  });
const certificateFile = pemFile('a certificate', (text) => new X509Certificate(text));
const keyFile = pemFile('an unencrypted private key', (key) => createPrivateKey({ key, passphrase: '' }));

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

  database_url: url('postgres', 'postgresql').optional(),
  redis_url: url('redis', 'rediss').optional(),
  redis_ca_file: certificateFile.optional(),
  registry_url: httpUrl.optional(),
  registry_public_url: httpUrl.optional(),

  kafka_brokers: list.optional(),
  kafka_public_brokers: list.optional(),
  kafka_tls: z.stringbool().optional(),
  kafka_ca_file: certificateFile.optional(),
  kafka_cert_file: certificateFile.optional(),
  kafka_key_file: keyFile.optional(),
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
  compact_every: span.prefault('30s'),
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

/** Half of a login would otherwise be ignored, and the connection made without it. */
const TOGETHER: (keyof Settings)[][] = [
  ['kafka_cert_file', 'kafka_key_file'],
  ['kafka_sasl_mechanism', 'kafka_sasl_username', 'kafka_sasl_password'],
];

function checkCombination(settings: Settings): Settings {
  for (const names of TOGETHER) {
    if (names.some((name) => settings[name] !== undefined)) names.forEach((name) => required(settings, name));
  }
  const { kafka_cert_file: cert, kafka_key_file: key } = settings;
  if (cert && !new X509Certificate(cert).checkPrivateKey(createPrivateKey(key!)))
    throw new SetupError(`${variable('kafka_key_file')}: it is not the key of ${variable('kafka_cert_file')}`);
  if (settings.kafka_tls === false && (cert ?? settings.kafka_ca_file))
    throw new SetupError(`${variable('kafka_tls')}: it is off, but a certificate for Kafka is set`);
  return settings;
}

export function readSettings(env: NodeJS.ProcessEnv = process.env): Settings {
  // Compose passes an unset variable on as an empty one.
  const given = Object.keys(schema.shape).map((name) => [name, env[variable(name)] || undefined]);
  const result = schema.safeParse(Object.fromEntries(given));
  if (result.success) return checkCombination(result.data);
  throw new SetupError(result.error.issues.map((issue) => `${variable(issue.path[0]!)}: ${issue.message}`).join('\n'));
}

/** A setting that this process cannot do without. */
export function required<K extends keyof Settings>(settings: Settings, name: K): NonNullable<Settings[K]> {
  const value = settings[name];
  if (value == null) throw new SetupError(`${variable(name)} is not set; docs/settings.md describes it`);
  return value;
}
