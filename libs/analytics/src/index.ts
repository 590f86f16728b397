export * from './catalogue.js';
export * from './compact.js';
export * from './read-metric.js';
