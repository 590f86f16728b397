import { compareText } from '#lib/events';
import { cycleThrough, FIRST_BUDGET } from './cycles.js';
import { Forest } from './forest.js';
import type { Loading, Need, Node, StepChange } from './forest.js';
import { mergeStep, stepIdOf } from './step.js';
import type { Told } from './step.js';
import { reports, tally } from './usage.js';

/** Takes steps from their old parents and links them to those that they now name. Adds to `touched` what it moves. */
function* relink(forest: Forest, links: Map<Node, string>, touched: Set<Node>): Loading<void> {
  // A map's iterator also visits the entries added on the way.
  for (const node of links.keys()) {
    const { step } = node;
    step.cut_parent_id = null;
    if (step.parent_step_id === null) continue;
    // Moving a step may open the cycle that its root was cut from.
    const root = yield* forest.climb(node, () => true);
    if (root.step.cut_parent_id !== null && !links.has(root)) links.set(root, root.step.cut_parent_id);
    touched.add(forest.detach(node));
  }

  // One request for what most searches for a cycle will need.
  const ahead: Need[] = [];
  for (const [{ step, stored }, parent] of links) {
    const known = forest.find(parent);
    if (!known && stored?.cut_parent_id === parent) ahead.push({ direction: 'up', step_id: parent, limit: 1 });
    if (!stored?.children || !known?.stored) continue;
    ahead.push({ direction: 'up', step_id: parent, limit: FIRST_BUDGET });
    ahead.push({ direction: 'down', step_id: step.step_id, limit: FIRST_BUDGET });
  }
  yield* forest.load(ahead);

  for (const [node, parentId] of links) {
    const parent = forest.ensure(parentId);
    const cycle = yield* cycleThrough(forest, node, parent);
    forest.attach(node, parent);
    touched.add(node);
    if (!cycle) continue;
    const smallest = cycle.reduce((a, b) => (compareText(a.step.step_id, b.step.step_id) < 0 ? a : b));
    smallest.step.cut_parent_id = smallest.step.parent_step_id;
    touched.add(smallest).add(forest.detach(smallest));
  }
}

function* raiseUsage(forest: Forest, touched: Set<Node>): Loading<void> {
  let waiting = [...touched];
  for (let ahead = 0; waiting.length > 0; ahead = ahead * 2 + 2) {
    const stopped: Node[] = [];
    for (let node of waiting) {
      for (let report = reports(node.step); node.step.parent_step_id !== null && report !== node.reported;) {
        const parent = forest.find(node.step.parent_step_id);
        if (!parent) {
          stopped.push(node);
          break;
        }
        tally(parent.step, node.reported, -1);
        tally(parent.step, report, 1);
        node.reported = report;
        parent.changed = true;
        node = parent;
        report = reports(node.step);
      }
    }
    yield* forest.loadParents(stopped, Math.min(ahead, 10_000));
    waiting = stopped;
  }
}

function* passAgentsDown(forest: Forest, touched: Set<Node>): Loading<void> {
  const inherit = (node: Node): boolean => {
    const { step } = node;
    const agent =
      step.own_agent ?? (step.parent_step_id === null ? null : forest.find(step.parent_step_id)!.step.agent);
    if (agent === step.agent) return false;
    step.agent = agent;
    return (node.changed = true);
  };
  yield* forest.loadParents(
    [...touched].filter(({ step }) => step.own_agent === null),
    0,
  );
  let level = [...touched];
  for (let seen = 0; level.length > 0; seen += level.length) {
    const changed = level.filter((node) => inherit(node) && node.step.children > 0);
    level = yield* forest.children(changed, Math.floor(seen / changed.length));
  }
}

/**
 * Folds a session's new events into its steps. The result does not depend on how the session's events were ordered or
 * batched. It loads only the steps that the events touch, and further ones only as far as a change travels.
 */
export function* foldSteps(events: Told[], hasStoredSteps: boolean): Loading<StepChange[]> {
  const byStep = new Map<string, Told[]>();
  const named = new Set<string>();
  for (const told of events) {
    const id = stepIdOf(told.event);
    if (id === null) continue;
    if (!byStep.get(id)?.push(told)) byStep.set(id, [told]);
    named.add(id).add(told.event.parent_step_id ?? id);
  }

  const forest = new Forest();
  if (hasStoredSteps) yield* forest.load([...named].map((step_id) => ({ direction: 'up', step_id, limit: 1 })));

  const touched = new Set<Node>();
  const links = new Map<Node, string>();
  for (const [id, told] of byStep) {
    const node = forest.ensure(id);
    const parent = mergeStep(node.step, told);
    if (parent !== (node.step.cut_parent_id ?? node.step.parent_step_id)) links.set(node, parent!);
    node.changed = true;
    touched.add(node);
  }
  yield* relink(forest, links, touched);
  yield* raiseUsage(forest, touched);
  yield* passAgentsDown(forest, touched);
  return forest.changes();
}
