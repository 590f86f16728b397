import { join, resolve } from 'node:path';
import { AppProcess } from './app-process.js';
import { isFree } from './ports.js';
import { startServices } from './start-services.js';
import { supervise, type Supervision } from './supervise.js';

/** A batch outlives V8's usual young generation, and would be copied about. The Dockerfile passes the same. */
export const APP_NODE_FLAGS = ['--max-semi-space-size=64'];

const USUAL_API_PORT = 4700;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface StackOptions {
  /** The script that runs an app, given its name. */
  cli: string;
  dataDir: string;
  host: string;
  port: number;
  registryUrl?: string | undefined;
  log(line: string): void;
}

/** Runs the services and the three apps until a signal comes, or one of them keeps dying. */
export async function runStack(options: StackOptions): Promise<void> {
  const { cli, host, port, registryUrl, log } = options;
  if (!(await isFree(port, host))) {
    throw new Error(`Cannot listen on ${host}:${port}. Free that port, or set CAUSELOG_PORT.`);
  }
  // Apart from the embedded mode's data and keys.
  const dataDir = join(resolve(options.dataDir), 'stack');
  // A stack on another port leaves the default ports to the usual one, even while that is down.
  const ports = port === USUAL_API_PORT ? 'default' : 'free';
  // Until this returns a signal simply ends us, and the kernel then ends our children.
  const services = await startServices({ dataDir, ports, registryUrl, log });

  const env = { ...services.env, CAUSELOG_DATA_DIR: dataDir, CAUSELOG_HEALTH_PORT: undefined };
  const app = (name: string): AppProcess =>
    new AppProcess({ program: process.execPath, args: [...APP_NODE_FLAGS, cli, name], env });
  const apps = { api: app('api'), ingest: app('ingest'), jobs: app('jobs') };

  const stopping = new AbortController();
  try {
    await new Promise<void>((done, giveUp) => {
      // The handlers stay: under npm, one Ctrl-C arrives twice.
      for (const signal of STOP_SIGNALS) process.on(signal, () => done());
      const supervision: Supervision = { log, giveUp, signal: stopping.signal };
      for (const name of services.names) supervise(name, services.service(name), supervision);
      for (const [name, each] of Object.entries(apps)) {
        supervise(name, each, supervision);
        each.start().catch(giveUp);
      }
    });
  } finally {
    stopping.abort();
    log('Stopping');
    // Intake first, then what works on it, then what holds the data.
    await apps.api.stop();
    await Promise.all([apps.ingest.stop(), apps.jobs.stop()]);
    await services.stop();
    log(`Stopped. The data is kept in ${dataDir}`);
  }
}
