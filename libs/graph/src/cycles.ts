import type { Forest, Loading, Node } from './forest.js';

export const FIRST_BUDGET = 16;

function* hasAtMost(forest: Forest, root: Node, budget: number): Loading<boolean> {
  let size = 1;
  for (let level = [root]; level.length > 0; level = yield* forest.children(level, budget - size)) {
    for (const { step } of level) size += step.children;
    if (size > budget) return false;
  }
  return true;
}

/**
 * The cycle that linking `root` under `parent` would close, or null. It searches up from the parent and down from the
 * root in turn, so the cost is that of the smaller side and a long chain is not walked for every link.
 */
export function* cycleThrough(forest: Forest, root: Node, parent: Node): Loading<Node[] | null> {
  if (root.step.children === 0) return root === parent ? [root] : null;
  for (let budget = FIRST_BUDGET; ; budget *= 4) {
    const path: Node[] = [];
    const top = yield* forest.climb(parent, (node) => path.push(node) < budget);
    if (top.step.parent_step_id === null) return top === root ? path : null;
    if (yield* hasAtMost(forest, root, budget)) return null;
  }
}
