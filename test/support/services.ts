import { mkdtempSync, rmSync } from 'node:fs';
import { chmod } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { isDockerRunning, startComposeServices, startServices, whyUnavailable } from '../../libs/stack/src/index.js';

declare module 'vitest' {
  interface ProvidedContext {
    mode: 'embedded' | 'cluster';
    services: Record<string, string>;
  }
}

const ADDRESSES = ['CAUSELOG_DATABASE_URL', 'CAUSELOG_REDIS_URL', 'CAUSELOG_KAFKA_BROKERS', 'CAUSELOG_REGISTRY_URL'];
const usesGivenServices = () => process.env.CAUSELOG_TEST_SERVICES === 'given';

/** Why the cluster's tests cannot run here, if they cannot. */
export function whyNoCluster(): string | null {
  const reason = usesGivenServices() ? null : whyUnavailable();
  return reason !== null && !isDockerRunning() ? reason : null;
}

/** Starts Kafka, a registry, TimescaleDB and Redis for all test files. Each file makes its own database and topics. */
export default async function setup(project: TestProject) {
  if (usesGivenServices()) {
    project.provide('services', Object.fromEntries(ADDRESSES.map((name) => [name, process.env[name]!])));
    return;
  }
  const dataDir = mkdtempSync(join(tmpdir(), 'causelog-services-'));
  await chmod(dataDir, 0o711);
  const services = await (whyUnavailable() === null
    ? startServices({ dataDir, ports: 'free', log: console.log })
    : startComposeServices());
  project.provide('services', { ...services.env });
  return async () => {
    await services.stop();
    rmSync(dataDir, { recursive: true, force: true });
  };
}
