import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import kafkajs from 'kafkajs';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { type App, Deployment } from '../support/deployment.js';
import { event } from '../support/events.js';
import { readTopic } from '../support/kafka.js';
import { type Env, freePort, Run, until } from '../support/processes.js';
import { makeCertificates } from './tls-certificates.js';
import { PASSWORD, startTlsServices, USER } from './tls-services.js';

const WRONG = 'wrong-s3cret';
const CHECKPOINTS = 'checkpoints';

const dir = mkdtempSync(join(tmpdir(), 'causelog-tls-'));
chmodSync(dir, 0o711);
const certificates = makeCertificates(dir);
const { ca, otherCa, client } = certificates;
let services: Awaited<ReturnType<typeof startTlsServices>>;
let server: Deployment;

const login = (password: string) => encodeURIComponent(password);
const database = (password = PASSWORD, query = `sslmode=verify-full&sslrootcert=${ca.cert}`, at?: string) => ({
  CAUSELOG_DATABASE_URL: `postgres://${USER}:${login(password)}@${at ?? `127.0.0.1:${services.ports.postgres}`}/${server ? `test_${server.id}` : USER}?${query}`,
});
const redis = (password = PASSWORD, scheme = 'rediss', at = `127.0.0.1:${services.ports.redis}`) => ({
  CAUSELOG_REDIS_URL: `${scheme}://:${login(password)}@${at}`,
});
const registry = (password = PASSWORD) => ({
  CAUSELOG_REGISTRY_URL: `https://${USER}:${login(password)}@127.0.0.1:${services.ports.registry}/schemas-api/`,
});
const sasl = (mechanism = '', password = PASSWORD) => ({
  CAUSELOG_KAFKA_SASL_MECHANISM: mechanism,
  CAUSELOG_KAFKA_SASL_USERNAME: mechanism && USER,
  CAUSELOG_KAFKA_SASL_PASSWORD: mechanism && password,
});
const mutual = () => ({ ...sasl(), CAUSELOG_KAFKA_BROKERS: services.brokers.mutual });

beforeAll(async () => {
  services = await startTlsServices(dir, certificates, inject('services').CAUSELOG_REGISTRY_URL!);
  const settings = {
    ...database(),
    ...redis(),
    ...registry(),
    ...sasl('plain'),
    CAUSELOG_KAFKA_BROKERS: services.brokers.sasl,
    CAUSELOG_KAFKA_CA_FILE: ca.cert,
    CAUSELOG_REDIS_CA_FILE: ca.cert,
    NODE_EXTRA_CA_CERTS: ca.cert,
  };
  server = new Deployment(settings, { CAUSELOG_CHECKPOINT_TOPIC: CHECKPOINTS });
  await services.grantRights(`test-${server.id}.`, CHECKPOINTS);
  await server.open(['api']);
});
afterAll(async () => {
  await server?.close();
  await services?.stop();
  rmSync(dir, { recursive: true });
});

function expectNoSecrets(log: string) {
  expect(log).not.toContain('s3cret');
  for (const password of [PASSWORD, WRONG]) expect(log).not.toContain(btoa(`${USER}:${password}`));
}

test('an event is recorded and sealed over TLS alone, with each way of logging in to Kafka', async () => {
  const certificate = { CAUSELOG_KAFKA_CERT_FILE: client.cert, CAUSELOG_KAFKA_KEY_FILE: client.key };
  // The jobs need no registry, and so show that each CA setting is enough by itself.
  await Promise.all([
    server.start('ingest', sasl('scram-sha-512')),
    server.start('jobs', { ...mutual(), ...certificate, NODE_EXTRA_CA_CERTS: '' }),
  ]);
  await server.send([event('secure', 'task.started', { step_id: 'first' })]);
  await server.sealed();
  expect(await server.all('/api/v1/sessions/secure/events')).toMatchObject([{ step_id: 'first' }]);

  const kafka = new kafkajs.Kafka({ brokers: [services.brokers.plain], logLevel: kafkajs.logLevel.NOTHING });
  await until(
    async () => (await server.sql('SELECT 1 FROM deliveries WHERE delivered_at IS NOT NULL')).length > 0,
    'delivery',
  );
  expect((await readTopic(kafka, CHECKPOINTS))[0]!.value!.toString()).toMatch(/\n\n— /);

  await server.stop('api');
  await server.start('api', sasl('scram-sha-256'));
  await server.send([event('secure', 'task.ended', { step_id: 'first' })]);
  await server.sealed();
  expect(await server.all('/api/v1/sessions/secure/events')).toHaveLength(2);

  expectNoSecrets(server.logs + JSON.stringify(await server.get('/api/v1/connect')));
  expect(server.logs).not.toMatch(/\[Kafka\]|\[Registry\]|Redis:/);
  await server.stop();
});

/** Starts an app with a fault in its settings. It must name the cause, and not claim to be ready. */
async function expectRefusal(app: App, fault: Env, cause: RegExp) {
  const port = String(await freePort());
  const run = new Run([app], { ...server.env, CAUSELOG_PORT: port, CAUSELOG_HEALTH_PORT: port, ...fault });
  const log = () => run.stdout + run.stderr;
  const readiness = () => fetch(`http://127.0.0.1:${port}/readyz`).catch(() => null);
  try {
    // The api first turns to Kafka when it is asked something.
    await until(
      async () => cause.test(log()) || run.child.exitCode !== null || (await readiness())?.ok,
      'a cause',
    ).catch(() => null);
    const answer = await readiness();
    expect(answer?.status).not.toBe(200);
    expectNoSecrets((await answer?.text()) ?? '');
  } finally {
    await run.stop('SIGKILL');
  }
  expect(log()).toMatch(cause);
  expect(log()).not.toMatch(/^\s+at /m);
  expectNoSecrets(log());
}

const UNTRUSTED = '(self-signed certificate|unable to verify|unable to get local issuer)';
const untrusted = (service: string) => new RegExp(`${service}.*${UNTRUSTED}`);
const noExtraCa = { NODE_EXTRA_CA_CERTS: '' };

describe('the log names the cause, and no password', () => {
  test.concurrent.each<[string, App, () => Env, RegExp]>([
    ['Kafka, a wrong PLAIN password', 'api', () => sasl('plain', WRONG), /Kafka.*Invalid username or password/],
    ['Kafka, a wrong SCRAM password', 'ingest', () => sasl('scram-sha-512', WRONG), /Kafka.*invalid credentials/],
    ['Kafka, an untrusted certificate', 'api', () => ({ CAUSELOG_KAFKA_CA_FILE: otherCa.cert }), untrusted('Kafka')],
    ['Kafka, no client certificate', 'ingest', mutual, /Kafka.*(bad certificate|certificate required)/],
    [
      'Kafka, no rights',
      'ingest',
      () => ({ CAUSELOG_KAFKA_SASL_USERNAME: 'stranger' }),
      /Kafka refused to create.*authorization failed/i,
    ],
    ['PostgreSQL, a wrong password', 'api', () => database(WRONG), /DATABASE_URL: password authentication failed/],
    [
      'PostgreSQL, an untrusted certificate',
      'ingest',
      () => database(PASSWORD, `sslmode=verify-full&sslrootcert=${otherCa.cert}`),
      untrusted('DATABASE_URL'),
    ],
    ['PostgreSQL, no TLS', 'jobs', () => database(PASSWORD, ''), /DATABASE_URL: .*no encryption/],
    ['Redis, a wrong password', 'jobs', () => redis(WRONG), /Redis: WRONGPASS/],
    ['Redis, an untrusted certificate', 'jobs', () => ({ CAUSELOG_REDIS_CA_FILE: otherCa.cert }), untrusted('Redis')],
    ['the registry, a wrong password', 'ingest', () => registry(WRONG), /registry.*401/i],
    ['the registry, an untrusted certificate', 'api', () => noExtraCa, untrusted('[Rr]egistry')],
  ])('%s', (_name, app, fault, cause) => expectRefusal(app, fault(), cause));
});

describe('a server that offers no TLS hears nothing but the request for it', () => {
  const TLS_HELLO = /^1603/;
  const POSTGRES_SSL_REQUEST = /^0000000804d2162f(5800000004)?$/;

  test.concurrent.each<[string, App, (at: string) => Env, RegExp, RegExp]>([
    [
      'Kafka, given only a password',
      'ingest',
      (at) => ({ CAUSELOG_KAFKA_BROKERS: at, CAUSELOG_KAFKA_CA_FILE: '' }),
      /Kafka.*(TLS|SSL)/,
      TLS_HELLO,
    ],
    [
      'PostgreSQL',
      'api',
      (at) => database(PASSWORD, 'sslmode=prefer', at),
      /does not support SSL/,
      POSTGRES_SSL_REQUEST,
    ],
    [
      'Redis, with its scheme in capitals',
      'jobs',
      (at) => ({ ...redis(PASSWORD, 'REDISS', at), CAUSELOG_REDIS_CA_FILE: '' }),
      /Redis.*(TLS|SSL)/,
      TLS_HELLO,
    ],
  ])('%s', async (_name, app, fault, cause, opening) => {
    const heard: string[] = [];
    const plain = createServer((socket) => {
      socket.on('error', () => null);
      socket.on('data', (bytes) => heard.push(bytes.toString('hex')));
      // To PostgreSQL's client, N means "no TLS here".
      socket.once('data', () => socket.end('N'));
    }).listen(0, '127.0.0.1');
    await once(plain, 'listening');
    await expectRefusal(app, fault(`127.0.0.1:${(plain.address() as AddressInfo).port}`), cause).finally(() =>
      plain.close(),
    );
    expect(heard.length).toBeGreaterThan(0);
    for (const bytes of heard) expect(bytes).toMatch(opening);
  });
});
