export * from './eraser.js';
export * from './expirer.js';
export * from './ledger-keeper.js';
export * from './rebuilder.js';
