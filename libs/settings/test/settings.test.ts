import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { afterAll, expect, test } from 'vitest';
import { readSettings, SETTING_NAMES, SetupError } from '../src/index.js';

const COMMAND_SETTINGS = ['CAUSELOG_URL', 'CAUSELOG_API_KEY', 'CAUSELOG_PROJECT', 'CAUSELOG_CACHE_DIR'];

const page = readFileSync(new URL('../../../docs/settings.md', import.meta.url), 'utf8');
const rows = [...page.matchAll(/^\| `(CAUSELOG_\w+)` +\|(.*?)\|/gm)].map(([, name, cell]) => ({
  name: name!,
  fallback: /^ `([^`]+)` +$/.exec(cell!)?.[1],
}));

const dir = mkdtempSync(join(tmpdir(), 'causelog-settings-'));
afterAll(() => rmSync(dir, { recursive: true }));
function file(name: string, text: string): string {
  writeFileSync(join(dir, name), text);
  return join(dir, name);
}
const { privateKey } = generateKeyPairSync('ed25519');
const keyText = privateKey.export({ type: 'pkcs8', format: 'pem' }) as string;
const key = file('key', keyText);
const lockedKey = file(
  'locked',
  privateKey.export({ type: 'pkcs8', format: 'pem', cipher: 'aes-128-cbc', passphrase: 'x' }) as string,
);
const certificate = file('certificate', rootCertificates[0]!);

function refusal(settings: Record<string, string>): string {
  try {
    readSettings(Object.fromEntries(Object.entries(settings).map(([name, value]) => [`CAUSELOG_${name}`, value])));
  } catch (error) {
    expect(error).toBeInstanceOf(SetupError);
    return (error as Error).message;
  }
  return 'accepted';
}

test('docs/settings.md has one row for each setting, and no other', () => {
  expect(rows.map((row) => row.name).toSorted()).toEqual([...SETTING_NAMES, ...COMMAND_SETTINGS].toSorted());
});

test('the defaults on that page are the real ones', () => {
  const documented = Object.fromEntries(rows.map((row) => [row.name, row.fallback]));
  expect(readSettings(documented)).toEqual(readSettings({}));
});

test('an empty variable counts as unset', () => {
  expect(readSettings(Object.fromEntries(SETTING_NAMES.map((name) => [name, ''])))).toEqual(readSettings({}));
});

test.each([
  ['PORT', '65536'],
  ['HEALTH_PORT', 'http'],
  ['ADMIN_KEY', 's3cret with spaces'],
  ['DATABASE_URL', 'mysql://user:s3cret@db/causelog'],
  ['REDIS_URL', 'redis://:s3cret%@redis'],
  ['REGISTRY_URL', 'user:s3cret@registry:8081'],
  ['REDIS_CA_FILE', join(dir, 'absent')],
  ['KAFKA_CA_FILE', file('empty', '')],
  ['KAFKA_CERT_FILE', key],
  ['KAFKA_KEY_FILE', lockedKey],
  ['KAFKA_TLS', 'maybe'],
  ['KAFKA_SASL_MECHANISM', 'gssapi'],
  ['KAFKA_TOPIC_PREFIX', 'a/b'],
  ['KAFKA_PARTITIONS', '0'],
  ['KAFKA_REPLICAS', '1.5'],
  ['KAFKA_RETENTION', '7'],
  ['SEAL_EVERY', '0s'],
  ['CHECKPOINT_WEBHOOK_URL', 'ftp://user:s3cret@files'],
  ['ALERT_WEBHOOK_SECRET', 'whsec_s3cret!'],
  ['ALERT_FAILURE_RATE', '25'],
])('a bad %s is refused by name, and not repeated', (name, value) => {
  const message = refusal({ [name]: value });
  expect(message).toMatch(new RegExp(`^CAUSELOG_${name}: `));
  expect(message).not.toContain('s3cret');
});

test('all bad values are named at once', () => {
  expect(refusal({ PORT: '-1', ALERT_EVERY: 'often' })).toMatch(/^CAUSELOG_PORT: .*\nCAUSELOG_ALERT_EVERY: /);
});

test('a key that was pasted in place of its path is not shown', () => {
  const message = refusal({ KAFKA_KEY_FILE: keyText });
  expect(message).toMatch(/^CAUSELOG_KAFKA_KEY_FILE: expected the path/);
  expect(message).not.toContain(keyText.split('\n')[1]);
});

test.each([
  ['KAFKA_SASL_MECHANISM', { KAFKA_SASL_USERNAME: 'user', KAFKA_SASL_PASSWORD: 's3cret' }],
  ['KAFKA_SASL_PASSWORD', { KAFKA_SASL_MECHANISM: 'plain', KAFKA_SASL_USERNAME: 'user' }],
  ['KAFKA_CERT_FILE', { KAFKA_KEY_FILE: key }],
  ['KAFKA_KEY_FILE', { KAFKA_CERT_FILE: certificate }],
  ['KAFKA_KEY_FILE', { KAFKA_CERT_FILE: certificate, KAFKA_KEY_FILE: key }],
  ['KAFKA_TLS', { KAFKA_TLS: 'false', KAFKA_CA_FILE: certificate }],
])('settings that do not fit together are refused, naming %s', (name, settings) => {
  expect(refusal(settings)).toMatch(new RegExp(`^CAUSELOG_${name}\\b`));
});
