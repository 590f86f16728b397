export * from './leaf.js';
export * from './merkle.js';
export * from './note.js';
export * from './proofs.js';
export * from './segment.js';
