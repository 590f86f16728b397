export * from './errors.js';
export type { Signal } from './protobuf.js';
export * from './request.js';
export * from './response.js';
