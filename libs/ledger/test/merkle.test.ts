import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import {
  consistencyRanges,
  Frontier,
  hashLeaf,
  inclusionRanges,
  nodesOf,
  rootOf,
  treeOf,
  verifyConsistency,
  verifyInclusion,
} from '#lib/ledger';

// RFC 9162's definitions, as plain recursion.
const digest = (...parts: Buffer[]) => createHash('sha256').update(Buffer.concat(parts)).digest();
const split = (n: number) => 2 ** Math.ceil(Math.log2(n) - 1);
const mth = (d: Buffer[]): Buffer =>
  d.length === 0
    ? digest()
    : d.length === 1
      ? digest(Buffer.of(0), d[0]!)
      : digest(Buffer.of(1), mth(d.slice(0, split(d.length))), mth(d.slice(split(d.length))));

function path(m: number, d: Buffer[]): Buffer[] {
  if (d.length === 1) return [];
  const k = split(d.length);
  return m < k ? [...path(m, d.slice(0, k)), mth(d.slice(k))] : [...path(m - k, d.slice(k)), mth(d.slice(0, k))];
}

function subproof(m: number, d: Buffer[], whole: boolean): Buffer[] {
  if (m === d.length) return whole ? [] : [mth(d)];
  const k = split(d.length);
  return m <= k
    ? [...subproof(m, d.slice(0, k), whole), mth(d.slice(k))]
    : [...subproof(m - k, d.slice(k), false), mth(d.slice(0, k))];
}

const data = Array.from({ length: 36 }, (_, at) => Buffer.from(`entry ${at}`));
const leaves = data.map(hashLeaf);
const hashOf = treeOf(leaves);
const damaged = (proof: Buffer[]) => [
  [...proof, digest()],
  ...proof.flatMap((_, at) => [proof.with(at, digest()), proof.toSpliced(at, 1), proof.with(at, Buffer.alloc(0))]),
];

test('roots are those of the RFC, also when a tree is resumed from its frontier', () => {
  for (let size = 0; size < data.length; size++) {
    expect(rootOf(leaves.slice(0, size))).toEqual(mth(data.slice(0, size)));
    const edge = nodesOf([0, size]).map(({ level, index }) => hashOf([index * 2 ** level, (index + 1) * 2 ** level]));
    const frontier = new Frontier(size, edge);
    for (const leaf of leaves.slice(size)) frontier.append(leaf);
    expect(frontier.root()).toEqual(mth(data));
  }
});

test('every inclusion proof is that of the RFC, verifies, and fails once damaged', () => {
  for (let size = 1; size <= data.length; size++) {
    const root = mth(data.slice(0, size));
    for (let index = 0; index < size; index++) {
      const proof = inclusionRanges(index, size).map(hashOf);
      expect(proof).toEqual(path(index, data.slice(0, size)));
      expect(verifyInclusion(leaves[index]!, index, size, proof, root)).toBe(true);
      expect(verifyInclusion(leaves[index]!, index + 1, size, proof, root)).toBe(false);
      expect(damaged(proof).some((bad) => verifyInclusion(leaves[index]!, index, size, bad, root))).toBe(false);
    }
  }
});

test('every consistency proof is that of the RFC, verifies, and fails once damaged', () => {
  for (let size = 1; size <= data.length; size++) {
    for (let older = 1; older <= size; older++) {
      const [before, after] = [mth(data.slice(0, older)), mth(data.slice(0, size))];
      const proof = consistencyRanges(older, size).map(hashOf);
      expect(proof).toEqual(subproof(older, data.slice(0, size), true));
      expect(verifyConsistency(older, size, proof, before, after)).toBe(true);
      expect(verifyConsistency(older, size, proof, digest(), after)).toBe(false);
      expect(damaged(proof).some((bad) => verifyConsistency(older, size, bad, before, after))).toBe(false);
    }
  }
});
