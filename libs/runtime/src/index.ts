export * from './core.module.js';
export * from './process.js';
