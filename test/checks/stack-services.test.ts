import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync, rmSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import kafkajs from 'kafkajs';
import pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Services, startServices } from '#lib/stack';
import { awkwardFolder, descendants, isAlive } from './stack-helpers.js';

const dataDir = awkwardFolder();
const start = () => startServices({ dataDir, ports: 'free' });
let services: Services;

beforeAll(async () => {
  services = await start();
});
afterAll(async () => {
  await services?.stop();
  rmSync(dataDir, { recursive: true });
});

const kafka = () =>
  new kafkajs.Kafka({
    brokers: [services.env.CAUSELOG_KAFKA_BROKERS],
    logLevel: kafkajs.logLevel.NOTHING,
    retry: { retries: 10 },
  });

async function sql(text: string, url = services.env.CAUSELOG_DATABASE_URL) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

async function redis(command: [string, ...string[]], url = services.env.CAUSELOG_REDIS_URL) {
  const client = new Redis(url, { enableReadyCheck: false, retryStrategy: () => null }).on('error', () => {});
  return client.call(...command).finally(() => client.disconnect());
}

const record = (...fields: object[]) => JSON.stringify({ type: 'record', name: 'Sample', fields });
const optional = (name: string) => ({ name, type: ['null', 'string'], default: null, doc: 'é' });

async function registry(path: string, schema?: string) {
  const response = await fetch(services.env.CAUSELOG_REGISTRY_URL + path, {
    ...(schema ? { method: 'POST', body: JSON.stringify({ schema }) } : {}),
    headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
  });
  return { status: response.status, ...((await response.json()) as { id: number; schema: string }) };
}

test('a second stack on the same folder is refused', async () => {
  await expect(start()).rejects.toThrow('Another stack is running');
});

test('every port is on loopback', () => {
  const sockets = services.names.flatMap((name) => {
    // PostgreSQL runs as another user when we are root, whose descriptors may be closed to us.
    if (name === 'postgres') return [];
    const fds = `/proc/${services.service(name).pid}/fd`;
    return readdirSync(fds).map((fd) => {
      try {
        return readlinkSync(join(fds, fd));
      } catch {
        return 'closed meanwhile';
      }
    });
  });
  const postgresPort = Number(new URL(services.env.CAUSELOG_DATABASE_URL).port);
  const listening = ['tcp', 'tcp6']
    .flatMap((table) => readFileSync(`/proc/net/${table}`, 'utf8').split('\n'))
    .map((line) => line.trim().split(/\s+/))
    .filter((row) => row[3] === '0A')
    .filter((row) => sockets.includes(`socket:[${row[9]}]`) || parseInt(row[1]!.split(':')[1]!, 16) === postgresPort);
  expect(listening.length).toBeGreaterThanOrEqual(5);
  for (const row of listening) expect(row[1]).toMatch(/0100007F:/);
});

test('the database and Redis want their passwords, which only the owner can read', async () => {
  const wrong = (url: string) => Object.assign(new URL(url), { password: 'wrong' }).href;
  await expect(sql('SELECT 1', wrong(services.env.CAUSELOG_DATABASE_URL))).rejects.toThrow('password');
  await expect(redis(['GET', 'a'], wrong(services.env.CAUSELOG_REDIS_URL))).rejects.toThrow('WRONGPASS');
  for (const file of ['postgres.password', 'redis.password', 'redis/redis.conf']) {
    expect(statSync(join(dataDir, file)).mode & 0o077).toBe(0);
  }
});

test('the registry keeps schemas as given, refuses an incompatible one, and takes a race', async () => {
  const schema = record(optional('z'), optional('a'));
  const answers = await Promise.all([1, 2, 3, 4, 5, 6].map(() => registry('/subjects/race/versions', schema)));
  expect(answers).toEqual(answers.map(() => ({ status: 200, id: answers[0]!.id })));
  expect((await registry(`/schemas/ids/${answers[0]!.id}`)).schema).toBe(schema);
  expect((await registry('/subjects/race/versions', record(optional('z')))).status).toBe(200);
  expect((await registry('/subjects/race/versions', record({ name: 'must', type: 'int' }))).status).toBe(409);
});

test('the registry is closed to web pages, and has only its Confluent routes', async () => {
  const url = services.env.CAUSELOG_REGISTRY_URL;
  const response = await fetch(`${url}/subjects`, { headers: { origin: 'http://page.example' } });
  expect(response.headers.get('access-control-allow-origin')).toBeNull();
  expect((await fetch(new URL('/apis/registry/v2/search/artifacts', url))).status).toBe(404);
});

test('what was acknowledged survives the killing of every service, and a restart', async () => {
  await sql(`CREATE EXTENSION timescaledb;
    CREATE TABLE kept (at timestamptz NOT NULL);
    SELECT create_hypertable('kept', by_range('at'));
    INSERT INTO kept VALUES (now())`);
  const admin = kafka().admin();
  await admin.createTopics({ topics: [{ topic: 'kept' }], waitForLeaders: false });
  await admin.disconnect();
  const producer = kafka().producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  await producer.connect();
  await producer.send({ topic: 'kept', acks: -1, messages: [{ value: Buffer.alloc(17 << 20) }] });
  await producer.disconnect();
  await redis(['SET', 'kept', 'yes']);
  const schema = record(optional('kept'));
  const { id } = await registry('/subjects/kept/versions', schema);

  await Promise.all(services.names.map((name) => services.service(name).kill()));
  await Promise.all(services.names.map((name) => services.service(name).start()));
  const { env } = services;
  await services.stop();
  services = await start();

  expect(services.env).toEqual(env);
  expect(await sql('SELECT count(*)::int FROM kept')).toEqual([{ count: 1 }]);
  expect(await redis(['GET', 'kept'])).toBe('yes');
  expect((await registry(`/schemas/ids/${id}`)).schema).toBe(schema);
  expect((await registry('/subjects/later/versions', record(optional('later')))).id).toBeGreaterThan(id);
  const consumer = kafka().consumer({ groupId: 'kept', sessionTimeout: 6000, maxWaitTimeInMs: 100 });
  await consumer.subscribe({ topic: 'kept', fromBeginning: true });
  const size = await new Promise((resolve, reject) => {
    consumer.run({ eachMessage: async ({ message }) => resolve(message.value?.length) }).catch(reject);
  });
  await consumer.disconnect();
  expect(size).toBe(17 << 20);
});

test('a taken port is named, and the services that did start are stopped', async () => {
  const port = Number(new URL(services.env.CAUSELOG_REGISTRY_URL).port);
  await services.stop();
  const squatter = createServer().listen(port, '127.0.0.1');
  await once(squatter, 'listening');
  await expect(start()).rejects.toThrow(`Port ${port}, which registry uses, is taken`);
  expect(descendants(process.pid).filter(isAlive)).toEqual([]);

  // With a registry of the user's own, that port is not needed.
  const registryUrl = `http://127.0.0.1:${port}`;
  services = await startServices({ dataDir, ports: 'free', registryUrl });
  squatter.close();
  expect(services.names).not.toContain('registry');
  expect(services.env.CAUSELOG_REGISTRY_URL).toBe(registryUrl);
});
