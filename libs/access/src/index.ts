export * from './keys.js';
export * from './projects.js';
