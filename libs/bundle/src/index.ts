export * from './check.js';
export * from './format.js';
