export * from './faults.js';
export { Forgotten } from './forgotten.js';
export * from './patrol.js';
export * from './verifier.js';
