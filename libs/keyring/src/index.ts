export * from './generation.js';
export * from './keyring.js';
export * from './journal.js';
