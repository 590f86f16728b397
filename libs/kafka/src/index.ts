export type { Batch, IncomingRecord, Outcome, Subscription } from './batch-consumer.js';
export * from './batch-server.js';
export * from './broker.js';
