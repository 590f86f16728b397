export * from './outbox.js';
export * from './webhook.js';
