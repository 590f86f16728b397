export * from './event.js';
export * from './json.js';
export * from './read-event.js';
export * from './time.js';
export * from './order.js';
export * from './text.js';
export * from './bytes.js';
