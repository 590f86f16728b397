export { whyUnavailable } from './provision/availability.js';
export type { ServiceName } from './services/spec.js';
export {
  type RunningServices,
  type ServiceEnv,
  type ServiceOptions,
  type Services,
  startServices,
} from './start-services.js';
