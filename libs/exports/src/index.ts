export * from './exporter.js';
