import type { TestProject } from 'vitest/node';
import { startTestServices } from './test-services.js';

declare module 'vitest' {
  interface ProvidedContext {
    mode: 'embedded' | 'cluster';
    services: Record<string, string>;
  }
}

let running: ReturnType<typeof startTestServices> | undefined;

/** One set of services serves all test files. Each file makes its own database and topics. */
export default async function setup(project: TestProject) {
  const services = await (running ??= startTestServices(console.log));
  project.provide('services', services.env);
  return services.stop;
}
