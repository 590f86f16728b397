import { pipeline } from 'node:stream';
import type { Readable } from 'node:stream';
import split from 'split2';

/** Node's own readline also breaks at U+2028, which JSON text may hold. A failure of `input` ends the iteration with it. */
export function linesOf(input: Readable): AsyncIterable<string> {
  return pipeline(input, split(), () => {});
}
