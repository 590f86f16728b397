import { HASH_BYTES, hashPair } from './merkle.js';
import type { Range } from './merkle.js';

/** Walks from the root toward `leaf` until `stop`. Gives the range reached and the siblings passed, lowest first. */
function descend(leaf: number, size: number, stop: (range: Range) => boolean): { reached: Range; siblings: Range[] } {
  const siblings: Range[] = [];
  let [from, to] = [0, size];
  while (!stop([from, to])) {
    let width = 1;
    while (width * 2 < to - from) width *= 2;
    const middle = from + width;
    siblings.unshift(leaf < middle ? [middle, to] : [from, middle]);
    [from, to] = leaf < middle ? [from, middle] : [middle, to];
  }
  return { reached: [from, to], siblings };
}

/** The ranges whose hashes prove that leaf `index` is in a tree of `size` leaves. */
export function inclusionRanges(index: number, size: number): Range[] {
  return descend(index, size, ([from, to]) => to - from === 1).siblings;
}

/** The ranges whose hashes prove that a tree of `size` leaves extends its first `older`, which is at least 1. */
export function consistencyRanges(older: number, size: number): Range[] {
  const { reached, siblings } = descend(older - 1, size, ([, to]) => to === older);
  // The verifier already holds the hash of a range that is the whole older tree.
  return reached[0] === 0 ? siblings : [reached, ...siblings];
}

const areCounts = (...values: number[]): boolean => values.every((value) => Number.isSafeInteger(value) && value >= 0);
const areHashes = (...hashes: Buffer[]): boolean => hashes.every((hash) => hash.length === HASH_BYTES);

export function verifyInclusion(leaf: Buffer, index: number, size: number, proof: Buffer[], root: Buffer): boolean {
  if (!areCounts(index, size) || index >= size) return false;
  const ranges = inclusionRanges(index, size);
  if (proof.length !== ranges.length || !areHashes(leaf, ...proof)) return false;
  const climb = (hash: Buffer, sibling: Buffer, at: number): Buffer =>
    ranges[at]![0] > index ? hashPair(hash, sibling) : hashPair(sibling, hash);
  return proof.reduce(climb, leaf).equals(root);
}

export function verifyConsistency(
  older: number,
  size: number,
  proof: Buffer[],
  olderRoot: Buffer,
  root: Buffer,
): boolean {
  if (!areCounts(older, size) || older === 0 || older > size) return false;
  if (older === size) return proof.length === 0 && olderRoot.equals(root);
  const ranges = consistencyRanges(older, size);
  if (proof.length !== ranges.length || !areHashes(olderRoot, ...proof)) return false;
  const given = ranges[0]![1] === older ? 1 : 0;
  let before = given ? proof[0]! : olderRoot;
  let after = before;
  for (let at = given; at < proof.length; at++) {
    if (ranges[at]![0] >= older) after = hashPair(after, proof[at]!);
    else [before, after] = [hashPair(proof[at]!, before), hashPair(proof[at]!, after)];
  }
  return before.equals(olderRoot) && after.equals(root);
}
