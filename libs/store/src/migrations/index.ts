import { Foundation1798848000000 } from './1798848000000-foundation.js';

export const migrations = [Foundation1798848000000];
