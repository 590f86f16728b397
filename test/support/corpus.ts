import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** Public agent logs and test vectors, kept beside the checkout. Only `test/checks` may need them. */
export const corpus = process.env.CAUSELOG_CORPUS ?? fileURLToPath(new URL('../../../shared/corpus', import.meta.url));

export const corpusFacts = () => JSON.parse(readFileSync(`${corpus}/facts.json`, 'utf8')).files;
