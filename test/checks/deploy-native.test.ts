// Runs what docker-compose.yml says without an engine: each container's command, settings and
// health check, with its addresses moved to free loopback ports. Apicurio stands in for Confluent.
import { execFile } from 'node:child_process';
import { closeSync, mkdirSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { AppProcess } from '../../libs/stack/src/app-process.js';
import { choosePorts, freePort } from '../../libs/stack/src/ports.js';
import { provision } from '../../libs/stack/src/provision/provision.js';
import { java } from '../../libs/stack/src/services/java.js';
import { kafkaSpec } from '../../libs/stack/src/services/kafka.js';
import { postgresSpec } from '../../libs/stack/src/services/postgres.js';
import { redisSpec } from '../../libs/stack/src/services/redis.js';
import { registrySpec, registryUrl } from '../../libs/stack/src/services/registry.js';
import { Service } from '../../libs/stack/src/services/service.js';
import type { ServiceSpec, Site } from '../../libs/stack/src/services/spec.js';
import { run } from '../../libs/stack/src/system/command.js';
import { composeConfig, type ComposeService, installCompose, replayDockerfile } from './deploy-helpers.js';

const ADMIN_KEY = 'admin-key-for-the-compose-check';
const dataDir = mkdtempSync(join(tmpdir(), 'causelog-compose-'));
const lock = openSync(join(dataDir, 'lock'), 'a');
const running = new Map<string, Service | AppProcess>();
let site: Site;
let compose: Record<string, ComposeService>;
let apiPort: number;
let hostKafkaPort: number;

const variables = (name: string) =>
  Object.fromEntries(Object.entries(compose[name]!.environment).map(([key, value]) => [key, value ?? '']));

async function localCompose(): Promise<Record<string, ComposeService>> {
  const taken = Object.values(site.ports);
  const next = async () => taken[taken.push(await freePort(taken)) - 1]!;
  [apiPort, hostKafkaPort] = [await next(), await next()];
  const ports: Record<string, number> = {
    4701: await next(),
    4702: await next(),
    5432: site.ports.postgres,
    6379: site.ports.redis,
    8081: site.ports.registry,
    9092: site.ports.kafka,
    9093: site.ports.kafkaController,
    9094: hostKafkaPort,
  };
  const config = composeConfig({
    CAUSELOG_PORT: String(apiPort),
    CAUSELOG_KAFKA_PORT: String(hostKafkaPort),
    CAUSELOG_REGISTRY_URL: registryUrl(site.ports),
    CAUSELOG_ADMIN_KEY: ADMIN_KEY,
  });
  return JSON.parse(
    JSON.stringify(config)
      .replaceAll(/\b(kafka|postgres|redis)(?=:(9092|5432|6379))|0\.0\.0\.0/g, '127.0.0.1')
      .replaceAll(/\b\d{4}\b/g, (port) => String(ports[port] ?? port))
      .replaceAll('/var/lib/kafka', dataDir),
  );
}

/** The image turns its variables into a properties file with a class that is in Kafka's own jar. */
function composeKafka(): ServiceSpec {
  const env = variables('kafka');
  const kafka = (...args: string[]) => ({
    ...java(site.tools, join(dataDir, 'kafka'), [
      ...env['KAFKA_HEAP_OPTS']!.split(' '),
      '-Dorg.apache.logging.log4j.level=INFO',
      '-cp',
      join(site.tools.kafka, '*'),
      ...args,
    ]),
    env,
  });
  return {
    ...kafkaSpec(site),
    async prepare() {
      for (const dir of ['default', 'mounted', 'final']) mkdirSync(join(dataDir, 'kafka', dir), { recursive: true });
      for (const file of ['server.properties', 'log4j2.yaml', 'tools-log4j2.yaml']) {
        writeFileSync(join(dataDir, 'kafka/default', file), '');
      }
      const dirs = ['default', 'mounted', 'final'].map((dir) => `--${dir}-configs-dir=${dir}`);
      await run(kafka('kafka.docker.KafkaDockerWrapper', 'setup', ...dirs));
    },
    command: kafka('kafka.Kafka', 'final/server.properties'),
  };
}

function withComposeArgs(spec: ServiceSpec, ...local: string[]): ServiceSpec {
  return { ...spec, command: { ...spec.command, args: [...compose[spec.name]!.command.slice(1), ...local] } };
}

function healthCheck(name: string) {
  const [, program, ...args] = compose[name]!.healthcheck.test;
  const PATH = [join(site.tools.postgres, 'bin'), join(site.tools.redis, 'bin'), process.env['PATH']].join(delimiter);
  // Apicurio has Confluent's routes under a prefix.
  const prefix = new URL(registryUrl(site.ports)).pathname;
  const local = args.map((arg) => arg.replace('GET /', `GET ${prefix}/`));
  return promisify(execFile)(program!, local, { env: { PATH, ...variables(name) }, timeout: 20_000 });
}

beforeAll(async () => {
  site = { dataDir, tools: await provision(() => {}), ports: await choosePorts('free') };
  await installCompose();
  compose = await localCompose();
  const { postgres, redis } = site.ports;
  const specs = [
    composeKafka(),
    registrySpec(site),
    withComposeArgs(redisSpec(site, 'unused'), '--bind', '127.0.0.1', '--port', String(redis)),
    withComposeArgs(
      postgresSpec(site, variables('postgres')['POSTGRES_PASSWORD']!),
      '--listen_addresses=127.0.0.1',
      `--port=${postgres}`,
      '--unix_socket_directories=',
    ),
  ];
  for (const spec of specs) running.set(spec.name, new Service(spec, { logDir: dataDir, portsFile: '', lock }));
  await Promise.all([...running.values()].map((service) => service.start()));
});

afterAll(async () => {
  for (const each of [...running.values()].toReversed()) await each.stop();
  closeSync(lock);
  rmSync(dataDir, { recursive: true });
});

test.each(['postgres', 'redis', 'registry'])("compose's health check tells whether %s is up", async (name) => {
  await running.get(name)!.stop();
  await expect(healthCheck(name)).rejects.toThrow('Command failed');
  await running.get(name)!.start();
  await expect(healthCheck(name)).resolves.toBeDefined();
});

test("the Dockerfile's files, run with compose's commands and settings, record an event", async () => {
  const image = await replayDockerfile(join(dataDir, 'image'));
  const apps = ['api', 'ingest', 'jobs'];
  for (const name of apps) {
    await expect(healthCheck(name)).rejects.toThrow('Command failed');
    const [program, ...args] = [...image.entrypoint, ...compose[name]!.command];
    const env = { ...image.env, ...variables(name), CAUSELOG_DATA_DIR: join(dataDir, 'keys') };
    const app = new AppProcess({ program: program!, args, cwd: image.workdir, env });
    running.set(name, app);
    await app.start();
  }
  for (const name of apps) await vi.waitFor(() => healthCheck(name), { timeout: 90_000, interval: 1000 });

  const call = async (path: string, body?: object) => {
    const response = await fetch(`http://127.0.0.1:${apiPort}/api/v1${path}`, {
      headers: { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json' },
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    });
    return response.text();
  };
  expect(await call('/connect')).toContain(`127.0.0.1:${hostKafkaPort}`);
  const event = { event_id: 'e', session_id: 'composed', event_type: 'session.started' };
  expect(JSON.parse(await call('/events', event))).toMatchObject({ accepted: 1 });
  const patiently = { timeout: 60_000, interval: 500 };
  await expect.poll(async () => JSON.parse(await call('/sessions/composed')).event_count, patiently).toBe(1);
  // Signed by jobs, with the key that all three share.
  await expect.poll(() => call('/ledger/checkpoint'), patiently).toMatch(/\n[1-9]\d*\n\S+\n\n— /);
}, 600_000);
