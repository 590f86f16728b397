export * from './cover.js';
export * from './histogram.js';
export * from './rollup.js';
