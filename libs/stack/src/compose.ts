import { execFile, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { newPassword } from './password.js';
import { choosePorts, LOOPBACK } from './ports.js';
import { type RunningServices, serviceEnv } from './service-env.js';

const FILES = ['#root/docker-compose.yml', '#root/deploy/compose.test.yml'];

const succeeds = (...args: string[]): boolean =>
  spawnSync('docker', args, { stdio: 'ignore', timeout: 20_000 }).status === 0;

/** Whether `docker compose` is installed and has an engine to talk to. */
export const isDockerRunning = (): boolean => succeeds('compose', 'version') && succeeds('info');

/** Runs compose's four services as a throwaway project on free ports. `stop` deletes their data. */
export async function startComposeServices(): Promise<RunningServices> {
  const ports = await choosePorts('free');
  const passwords = { postgres: newPassword(), redis: newPassword() };
  const env = {
    ...process.env,
    CAUSELOG_DATABASE_PORT: String(ports.postgres),
    CAUSELOG_DATABASE_PASSWORD: passwords.postgres,
    CAUSELOG_REDIS_PORT: String(ports.redis),
    CAUSELOG_REDIS_PASSWORD: passwords.redis,
    CAUSELOG_KAFKA_PORT: String(ports.kafka),
    CAUSELOG_REGISTRY_PORT: String(ports.registry),
  };
  const project = [
    `--project-name=causelog-test-${randomBytes(4).toString('hex')}`,
    ...FILES.map((file) => `--file=${createRequire(import.meta.url).resolve(file)}`),
  ];
  const compose = async (...args: string[]): Promise<void> => {
    await promisify(execFile)('docker', ['compose', ...project, ...args], {
      env,
      maxBuffer: Infinity,
    });
  };
  const stop = (): Promise<void> => compose('down', '--volumes');

  try {
    await compose('up', '--detach', '--wait', 'postgres', 'redis', 'kafka', 'registry');
  } catch (error) {
    // The reason for the failed start matters more than a failed clean-up.
    await stop().catch(() => {});
    throw error;
  }
  return { env: serviceEnv(ports, passwords, `http://${LOOPBACK}:${ports.registry}`), stop };
}
