export { FORMAT_NAMES } from './catalogue.js';
export { continuation, earlierSessionIds } from './grown-run.js';
export type { Item, Placed } from './output.js';
export { readSource } from './read-source.js';
export type { ReadOptions } from './read-source.js';
export { isTimeZone } from './times.js';
