// RFC 9162 section 2.1 trees. Sizes stay below 2^53, so arithmetic stands in for bit operations.
import { hash } from 'node:crypto';

export const HASH_BYTES = 32;

export function sha256(data: Uint8Array | string): Buffer {
  // By way of a string the digest comes from Buffer's pool, which is much cheaper than memory of its own.
  return Buffer.from(hash('sha256', data, 'binary'), 'binary');
}

export function splitHashes(hashes: Buffer | null | undefined): Buffer[] {
  const count = Math.ceil((hashes?.length ?? 0) / HASH_BYTES);
  return Array.from({ length: count }, (_, index) => hashes!.subarray(index * HASH_BYTES, (index + 1) * HASH_BYTES));
}

export function hashLeaf(data: Uint8Array): Buffer {
  return sha256(Buffer.concat([Buffer.of(0), data]));
}

const pair = Buffer.alloc(1 + 2 * HASH_BYTES, 1);

export function hashPair(left: Buffer, right: Buffer): Buffer {
  if (left.length !== HASH_BYTES || right.length !== HASH_BYTES) throw new RangeError('A hash has 32 bytes');
  pair.set(left, 1);
  pair.set(right, 1 + HASH_BYTES);
  return sha256(pair);
}

/** A complete subtree: the 2^level leaves from `index` × 2^level on. */
export interface NodeId {
  level: number;
  index: number;
}

export type TreeNode = NodeId & { hash: Buffer };

/** The leaves from the first number up to, but not including, the second. */
export type Range = [number, number];

/** The complete subtrees that make up a range from `inclusionRanges`, `consistencyRanges` or 0, left to right. */
export function nodesOf([from, to]: Range): NodeId[] {
  const nodes: NodeId[] = [];
  for (let level = 52; from < to; level--) {
    if (from + 2 ** level > to) continue;
    nodes.push({ level, index: from / 2 ** level });
    from += 2 ** level;
  }
  return nodes;
}

/** The hash of a range, from the hashes of its `nodesOf`. */
export function joinNodes(hashes: Buffer[]): Buffer {
  return hashes.length === 0 ? sha256('') : hashes.reduceRight((right, left) => hashPair(left, right));
}

/** The right edge of a tree: all that it takes to extend the tree and to know its root. */
export class Frontier {
  constructor(
    public size = 0,
    private readonly hashes: Buffer[] = [],
  ) {}

  /** Appends a leaf hash, and reports each subtree that it completes. */
  append(leaf: Buffer, completed?: (node: TreeNode) => void): void {
    let node: TreeNode = { level: 0, index: this.size++, hash: leaf };
    completed?.(node);
    while (node.index % 2 === 1) {
      node = { level: node.level + 1, index: (node.index - 1) / 2, hash: hashPair(this.hashes.pop()!, node.hash) };
      completed?.(node);
    }
    this.hashes.push(node.hash);
  }

  root(): Buffer {
    return joinNodes(this.hashes);
  }
}

export function rootOf(leaves: Buffer[]): Buffer {
  const frontier = new Frontier();
  for (const leaf of leaves) frontier.append(leaf);
  return frontier.root();
}

/** A whole tree in memory, which gives the hash of any range of a proof. */
export function treeOf(leaves: Buffer[]): (range: Range) => Buffer {
  const levels: Buffer[][] = [];
  const frontier = new Frontier();
  for (const leaf of leaves) frontier.append(leaf, (node) => (levels[node.level] ??= []).push(node.hash));
  return (range) => joinNodes(nodesOf(range).map(({ level, index }) => levels[level]![index]!));
}
