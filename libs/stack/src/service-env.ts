import { LOOPBACK, type Ports } from './ports.js';
import { DATABASE } from './services/postgres.js';

/** The settings that point the apps at the services. */
export type ServiceEnv = {
  CAUSELOG_DATABASE_URL: string;
  CAUSELOG_REDIS_URL: string;
  CAUSELOG_KAFKA_BROKERS: string;
  CAUSELOG_REGISTRY_URL: string;
};

/** Running services, however they were started. */
export interface RunningServices {
  env: ServiceEnv;
  stop(): Promise<void>;
}

export function serviceEnv(
  ports: Ports,
  passwords: Record<'postgres' | 'redis', string>,
  registryUrl: string,
): ServiceEnv {
  return {
    CAUSELOG_DATABASE_URL: `postgres://${DATABASE}:${passwords.postgres}@${LOOPBACK}:${ports.postgres}/${DATABASE}`,
    CAUSELOG_REDIS_URL: `redis://:${passwords.redis}@${LOOPBACK}:${ports.redis}`,
    CAUSELOG_KAFKA_BROKERS: `${LOOPBACK}:${ports.kafka}`,
    CAUSELOG_REGISTRY_URL: registryUrl,
  };
}
