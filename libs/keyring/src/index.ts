export * from './generation.js';
export * from './keyring.js';
