import { afterAll, beforeAll, inject } from 'vitest';
import { Deployment } from './deployment.js';
import type { App } from './deployment.js';
import type { Env } from './processes.js';

/** A deployment in the mode of the running test project, not yet opened. */
export function newServer(env: Env = {}): Deployment {
  return new Deployment(inject('mode') === 'cluster' ? inject('services') : null, env);
}

/** A running server for the tests of one file or group. */
export function useServer(env: Env = {}, apps?: App[]): Deployment {
  const server = newServer(env);
  beforeAll(async () => void (await server.open(apps)));
  afterAll(() => server.close());
  return server;
}
