import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { readSettings, SETTING_NAMES } from '#lib/settings';
import { startComposeServices } from '#lib/stack';
import { DEFAULT_PORTS } from '../../libs/stack/src/ports.js';
import { VERSIONS } from '../../libs/stack/src/provision/cache.js';
import { KAFKA_SETTINGS } from '../../libs/stack/src/services/kafka.js';
import { POSTGRES_SETTINGS } from '../../libs/stack/src/services/postgres.js';
import { COMPOSE, composeConfig, type ComposeService, installCompose } from './deploy-helpers.js';
import { ROOT } from './stack-helpers.js';

const APPS = ['api', 'ingest', 'jobs'];
let services: Record<string, ComposeService>;
beforeAll(async () => {
  await installCompose();
  services = composeConfig();
});

const published = (all: Record<string, ComposeService>) =>
  Object.fromEntries(
    Object.entries(all).flatMap(([name, { ports = [] }]) =>
      ports.map((port) => [name, `${port.host_ip}:${port.published}`]),
    ),
  );

test('images are pinned, to the versions that the native stack runs', () => {
  const dockerfile = readFileSync(join(ROOT, 'deploy/Dockerfile'), 'utf8');
  const bases = [...dockerfile.matchAll(/^FROM (\S+)/gm)].map((match) => match[1]);
  const images = Object.values(services).flatMap(({ image }) => image ?? []);
  for (const image of [...bases, ...images]) expect(image).toMatch(/:\d+\.\d+\.\d+/);
  expect(images).toContain(`apache/kafka:${VERSIONS.kafka}`);
  expect(images).toContain(`timescale/timescaledb:${VERSIONS.timescale}-pg${VERSIONS.postgres}`);
  expect(dockerfile).toMatch(/^USER [1-9]/m);
});

test('only the API, Kafka and the registry are published, on loopback', () => {
  expect(published(services)).toEqual({
    api: '127.0.0.1:4700',
    kafka: `127.0.0.1:${DEFAULT_PORTS.kafka}`,
    registry: `127.0.0.1:${DEFAULT_PORTS.registry}`,
  });
});

test('every service has a health check, and state is in volumes', () => {
  for (const service of Object.values(services)) expect(service.healthcheck.test[0]).toBe('CMD');
  const volume = (name: string) => services[name]!.volumes?.[0];
  expect(APPS.map(volume)).toMatchObject(APPS.map(() => ({ source: 'keys', target: '/data' })));
  expect(volume('kafka')?.target).toBe(services['kafka']!.environment['KAFKA_LOG_DIRS']);
  expect(volume('postgres')?.target).toBe('/var/lib/postgresql/data');
});

test('Kafka and PostgreSQL are tuned as in the native stack', () => {
  for (const [key, value] of Object.entries(KAFKA_SETTINGS)) {
    expect(services['kafka']!.environment).toHaveProperty(
      `KAFKA_${key.toUpperCase().replaceAll('.', '_')}`,
      String(value),
    );
  }
  for (const [key, value] of Object.entries(POSTGRES_SETTINGS)) {
    expect(services['postgres']!.command).toContain(`--${key}=${value}`);
  }
});

test.each(APPS)('%s is given only settings that exist', (app) => {
  expect(SETTING_NAMES).toEqual(expect.arrayContaining(Object.keys(services[app]!.environment)));
});

test("the user's ports, key and registry reach the apps", () => {
  const changed = composeConfig({
    CAUSELOG_PORT: '5000',
    CAUSELOG_KAFKA_PORT: '5001',
    CAUSELOG_ADMIN_KEY: 'chosen-by-the-user',
    CAUSELOG_REGISTRY_URL: 'https://registry.example',
  });
  expect(published(changed)).toMatchObject({ api: '127.0.0.1:5000', kafka: '127.0.0.1:5001' });
  expect(changed['kafka']!.environment['KAFKA_ADVERTISED_LISTENERS']).toContain('HOST://127.0.0.1:5001');
  expect(readSettings(changed['api']!.environment as NodeJS.ProcessEnv)).toMatchObject({
    port: 5000,
    admin_key: 'chosen-by-the-user',
    kafka_public_brokers: ['127.0.0.1:5001'],
    registry_url: 'https://registry.example',
    registry_public_url: 'https://registry.example',
  });
});

describe("the test suite's compose project, with a stand-in for the engine", () => {
  afterEach(() => vi.unstubAllEnvs());

  /** A `docker` that notes its calls, and has Compose resolve the files in place of `up`. */
  function fakeDocker(upExitCode: number) {
    const dir = mkdtempSync(join(tmpdir(), 'causelog-docker-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const script = `#!/bin/sh
      echo "$2 $5 $6" >> ${dir}/calls
      [ "$5" = up ] || exit 0
      '${COMPOSE}' "$2" "$3" "$4" config --format=json > ${dir}/config && exit ${upExitCode}`;
    writeFileSync(join(dir, 'docker'), script, { mode: 0o755 });
    vi.stubEnv('PATH', dir + delimiter + process.env['PATH']);
    return (file: string) => readFileSync(join(dir, file), 'utf8');
  }
  const UP_THEN_DOWN = /^(--project-name=causelog-test-\w+) up --detach\n\1 down --volumes\n$/;

  test('publishes the addresses and passwords that it reports', async () => {
    const read = fakeDocker(0);
    const { env, stop } = await startComposeServices();
    await stop();
    const all: Record<string, ComposeService> = JSON.parse(read('config')).services;
    const [database, redis] = [new URL(env.CAUSELOG_DATABASE_URL), new URL(env.CAUSELOG_REDIS_URL)];
    expect(published(all)).toMatchObject({
      postgres: database.host,
      redis: redis.host,
      kafka: env.CAUSELOG_KAFKA_BROKERS,
      registry: new URL(env.CAUSELOG_REGISTRY_URL).host,
    });
    expect(all['postgres']!.environment['POSTGRES_PASSWORD']).toBe(database.password);
    expect(all['redis']!.command).toContain(redis.password);
    expect(read('calls')).toMatch(UP_THEN_DOWN);
  });

  test('is taken down when it fails to start', async () => {
    const read = fakeDocker(1);
    await expect(startComposeServices()).rejects.toThrow('Command failed');
    expect(read('calls')).toMatch(UP_THEN_DOWN);
  });
});
