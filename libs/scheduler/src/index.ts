export * from './bull-scheduler.js';
export * from './scheduler.js';
export * from './timer-scheduler.js';
