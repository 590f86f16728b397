import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDockerRunning, startComposeServices, startServices, whyUnavailable } from '#lib/stack';

const ADDRESSES = ['CAUSELOG_DATABASE_URL', 'CAUSELOG_REDIS_URL', 'CAUSELOG_KAFKA_BROKERS', 'CAUSELOG_REGISTRY_URL'];
const usesGivenServices = process.env.CAUSELOG_TEST_SERVICES === 'given';

/** Why no cluster can be had here, if none can. */
export function whyNoCluster(): string | null {
  const reason = usesGivenServices ? null : whyUnavailable();
  return reason !== null && !isDockerRunning() ? reason : null;
}

/** Kafka, a registry, TimescaleDB and Redis with no data: natively, or else in Docker. */
export async function startTestServices(
  log: (line: string) => void,
): Promise<{ env: Record<string, string>; stop(): Promise<void> }> {
  if (usesGivenServices)
    return { env: Object.fromEntries(ADDRESSES.map((name) => [name, process.env[name]!])), stop: async () => {} };
  const reason = whyNoCluster();
  if (reason !== null) throw new Error(reason);
  const dataDir = mkdtempSync(join(tmpdir(), 'causelog-services-'));
  // PostgreSQL may run as another user.
  chmodSync(dataDir, 0o711);
  const services = await (whyUnavailable() === null
    ? startServices({ dataDir, ports: 'free', log })
    : startComposeServices());
  return {
    env: { ...services.env },
    async stop() {
      await services.stop();
      rmSync(dataDir, { recursive: true, force: true });
    },
  };
}
