export * from './kafka-channel.js';
export * from './topic-reader.js';
export * from './topics.js';
