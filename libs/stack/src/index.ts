export { isDockerRunning, startComposeServices } from './compose.js';
export { whyUnavailable } from './provision/availability.js';
export { APP_NODE_FLAGS, runStack, type StackOptions } from './run-stack.js';
export type { RunningServices, ServiceEnv } from './service-env.js';
export type { ServiceName } from './services/spec.js';
export { type ServiceOptions, type Services, startServices } from './start-services.js';
