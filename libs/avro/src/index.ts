export * from './registry.js';
export * from './wire.js';
