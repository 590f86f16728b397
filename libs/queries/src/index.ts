export * from './events.js';
export * from './graph.js';
export * from './lineage.js';
export * from './newest-first.js';
export * from './paging.js';
export * from './sessions.js';
export * from './shapes.js';
