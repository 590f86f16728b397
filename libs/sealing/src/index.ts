export * from './log.js';
export * from './notary.js';
export * from './sealer.js';
