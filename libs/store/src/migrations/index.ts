import { Foundation1798848000000 } from './1798848000000-foundation.js';
import { AppendOnly1798848060000 } from './1798848060000-append-only.js';

export const migrations = [Foundation1798848000000, AppendOnly1798848060000];
