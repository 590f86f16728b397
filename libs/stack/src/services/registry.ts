import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { LOOPBACK, type Ports } from '../ports.js';
import { VERSIONS } from '../provision/cache.js';
import { configLines } from '../system/files.js';
import { java } from './java.js';
import type { ServiceSpec, Site } from './spec.js';

export const registryUrl = (ports: Ports): string => `http://${LOOPBACK}:${ports.registry}/apis/ccompat/v6`;

/** Apicurio Registry, cut down to its Confluent-compatible API. */
export function registrySpec({ dataDir, tools, ports }: Site): ServiceSpec {
  const home = join(dataDir, 'registry');
  const properties = configLines({
    'quarkus.http.host': LOOPBACK,
    'quarkus.http.port': ports.registry,
    // It has no keys, and by default lets any web page call it.
    'quarkus.http.cors': false,
    'registry.disable.apis': '/(?!apis/ccompat/).*',
    // Records in Kafka name their schema by id: write each one out before answering.
    'quarkus.datasource.jdbc.url': 'jdbc:h2:file:./schemas;WRITE_DELAY=0;LOCK_TIMEOUT=10000',
    'quarkus.datasource.jdbc.initial-size': 1,
    'quarkus.datasource.jdbc.min-size': 1,
    'registry.rules.global.validity': 'FULL',
    // If on, it hands schemas back with their fields sorted, and records then decode wrongly.
    'registry.ccompat.use-canonical-hash': false,
    // One request at a time: two that create the same subject at once would get a 409.
    'quarkus.thread-pool.max-threads': 1,
  });
  return {
    name: 'registry',
    ports: [ports.registry],
    async prepare(): Promise<void> {
      await mkdir(home, { recursive: true });
    },
    command: java(tools, home, [
      '-Xmx256m',
      '-XX:+UseSerialGC',
      '-XX:TieredStopAtLevel=1',
      ...properties.map((property) => `-D${property}`),
      '-jar',
      join(tools.registry, `apicurio-registry-app-${VERSIONS.apicurio}-runner.jar`),
    ]),
    readyLine: 'Listening on:',
    // Confluent's default. The call also waits for the storage, which opens after the port.
    async afterStart(): Promise<void> {
      const response = await fetch(`${registryUrl(ports)}/config`, {
        method: 'PUT',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ compatibility: 'BACKWARD' }),
        signal: AbortSignal.timeout(60_000),
      });
      const answer = await response.text();
      if (!response.ok) throw new Error(`registry did not start: ${response.status} ${answer}`);
    },
    stopSignal: 'SIGTERM',
    killSignal: 'SIGKILL',
  };
}
