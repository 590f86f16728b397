import { closeSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { loadPassword } from './password.js';
import { loadPorts, type PortChoice } from './ports.js';
import { provision } from './provision/provision.js';
import { type RunningServices, serviceEnv } from './service-env.js';
import { kafkaSpec } from './services/kafka.js';
import { postgresSpec } from './services/postgres.js';
import { redisSpec } from './services/redis.js';
import { registrySpec, registryUrl } from './services/registry.js';
import { Service } from './services/service.js';
import type { ServiceName, Site } from './services/spec.js';
import { takeLock } from './system/lock.js';

export interface Services extends RunningServices {
  names: ServiceName[];
  /** One service, to stop, kill and start by itself. It keeps its port and data. */
  service(name: ServiceName): Service;
}

export interface ServiceOptions {
  dataDir: string;
  /** How the first start chooses ports. Later starts reuse them. */
  ports: PortChoice;
  log?: (line: string) => void;
  /** A schema registry to use in place of starting one. */
  registryUrl?: string | undefined;
}

/** Installs what is missing, and runs Kafka, a schema registry, TimescaleDB and Redis on loopback. */
export async function startServices(options: ServiceOptions): Promise<Services> {
  const log = options.log ?? ((): void => {});
  const tools = await provision(log);
  const dataDir = resolve(options.dataDir);
  const logDir = join(dataDir, 'logs');
  await mkdir(logDir, { recursive: true, mode: 0o700 });
  // The wait covers the services of a killed stack, which take a moment to go.
  const lock = await takeLock(join(dataDir, 'services.lock'), 5);
  if (lock === null) throw new Error(`Another stack is running on ${dataDir}.`);

  const services = new Map<ServiceName, Service>();
  let stopped: Promise<void> | undefined;
  const stop = (): Promise<void> =>
    (stopped ??= Promise.all([...services.values()].map((each) => each.stop())).then(() => closeSync(lock)));

  try {
    const portsFile = join(dataDir, 'ports.json');
    const ports = await loadPorts(portsFile, options.ports);
    const passwords = {
      postgres: await loadPassword(join(dataDir, 'postgres.password')),
      redis: await loadPassword(join(dataDir, 'redis.password')),
    };
    const site: Site = { dataDir, tools, ports };
    const specs = [
      postgresSpec(site, passwords.postgres),
      redisSpec(site, passwords.redis),
      kafkaSpec(site),
      ...(options.registryUrl ? [] : [registrySpec(site)]),
    ];
    for (const spec of specs) {
      services.set(spec.name, new Service(spec, { logDir, portsFile, lock }));
    }
    const names = [...services.keys()];
    log(`Starting ${names.join(', ')}; their logs are in ${logDir}`);
    await Promise.all([...services.values()].map((each) => each.start()));
    return {
      env: serviceEnv(ports, passwords, options.registryUrl || registryUrl(ports)),
      names,
      stop,
      service(name: ServiceName): Service {
        const service = services.get(name);
        if (!service || stopped) throw new Error(`This stack does not run ${name}.`);
        return service;
      },
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
