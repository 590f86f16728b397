import { missingStep } from './step.js';
import type { Step } from './step.js';
import { reports, tally } from './usage.js';

/**
 * A request for stored steps. `up`: the step, then its ancestors. `down`: its descendants, nearest first. At most
 * `limit` of them.
 */
export interface Need {
  direction: 'up' | 'down';
  step_id: string;
  limit: number;
}

/** Work that pauses to be given stored steps, which keeps the fold itself free of any database. */
export type Loading<T> = Generator<Need[], T, Step[]>;

export interface Node {
  step: Step;
  /** The step as it is stored, if it is. */
  stored: Step | null;
  changed: boolean;
  /** The report that the parent has counted. */
  reported: number;
}

export interface StepChange {
  before: Step | null;
  after: Step | null;
}

/** The part of a session's steps that has been loaded, with the changes made to it. It never holds a cycle. */
export class Forest {
  private readonly nodes = new Map<string, Node>();
  private readonly childrenById = new Map<string, Set<Node>>();
  /** By parent id, how many of its stored children have been loaded. */
  private readonly loadedChildren = new Map<string, number>();

  *load(needs: Need[]): Loading<void> {
    if (needs.length === 0) return;
    for (const stored of yield needs) {
      if (this.nodes.has(stored.step_id)) continue;
      const node = { step: { ...stored }, stored, changed: false, reported: reports(stored) };
      this.nodes.set(stored.step_id, node);
      const parent = stored.parent_step_id;
      if (parent === null) continue;
      this.siblings(parent).add(node);
      this.loadedChildren.set(parent, (this.loadedChildren.get(parent) ?? 0) + 1);
    }
  }

  find(id: string): Node | undefined {
    return this.nodes.get(id);
  }

  /** The node of a step that is either loaded or known not to be stored. */
  ensure(id: string): Node {
    let node = this.nodes.get(id);
    if (!node) this.nodes.set(id, (node = { step: missingStep(id), stored: null, changed: true, reported: 0 }));
    return node;
  }

  /** Loads the parents of these nodes, and up to `ahead` steps above each in case the walk goes on. */
  *loadParents(nodes: Iterable<Node>, ahead: number): Loading<void> {
    const ids = new Set<string>();
    for (const { step } of nodes) {
      if (step.parent_step_id !== null && !this.nodes.has(step.parent_step_id)) ids.add(step.parent_step_id);
    }
    yield* this.load([...ids].map((step_id) => ({ direction: 'up', step_id, limit: 1 + ahead })));
    // Only someone who deleted rows can cause this. The graph is then wrong, but recording goes on.
    for (const id of ids) this.ensure(id);
  }

  /** The node, then each ancestor, until `visit` returns false. Returns the last one visited. */
  *climb(from: Node, visit: (node: Node) => boolean): Loading<Node> {
    let node = from;
    for (let height = 8; visit(node) && node.step.parent_step_id !== null; height++) {
      if (!this.nodes.has(node.step.parent_step_id)) yield* this.loadParents([node], height);
      node = this.nodes.get(node.step.parent_step_id)!;
    }
    return node;
  }

  /** All children of these nodes. Loads up to `ahead` further descendants of each in case the walk goes on. */
  *children(nodes: Node[], ahead: number): Loading<Node[]> {
    const partial = nodes.filter(
      ({ step, stored }) => (stored?.children ?? 0) > (this.loadedChildren.get(step.step_id) ?? 0),
    );
    yield* this.load(
      partial.map(({ step, stored }) => ({
        direction: 'down',
        step_id: step.step_id,
        limit: stored!.children + ahead,
      })),
    );
    return nodes.flatMap(({ step }) => [...(this.childrenById.get(step.step_id) ?? [])]);
  }

  attach(node: Node, parent: Node): void {
    node.step.parent_step_id = parent.step.step_id;
    node.reported = 0;
    parent.step.children++;
    node.changed = parent.changed = true;
    this.siblings(parent.step.step_id).add(node);
  }

  /** The parent must be loaded. Returns it. */
  detach(node: Node): Node {
    const parent = this.nodes.get(node.step.parent_step_id!)!;
    tally(parent.step, node.reported, -1);
    node.step.parent_step_id = null;
    parent.step.children--;
    node.changed = parent.changed = true;
    this.siblings(parent.step.step_id).delete(node);
    return parent;
  }

  changes(): StepChange[] {
    const changes: StepChange[] = [];
    for (const { step, stored, changed } of this.nodes.values()) {
      // A gap that nothing points at any more is no longer a gap.
      const after = step.kind === 'missing' && step.children === 0 ? null : step;
      if (changed && (stored ?? after)) changes.push({ before: stored, after });
    }
    return changes;
  }

  private siblings(parentId: string): Set<Node> {
    let set = this.childrenById.get(parentId);
    if (!set) this.childrenById.set(parentId, (set = new Set()));
    return set;
  }
}
