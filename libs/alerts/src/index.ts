export * from './alerts.js';
export * from './failure-rate.js';
