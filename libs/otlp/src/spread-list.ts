type Step = string | number;
type Branch = Map<Step, unknown>;

/** Rebuilds a list from attributes such as `llm.input_messages.0.message.role`. Indexes only give the order. */
export class SpreadList {
  private readonly root: Branch = new Map();

  constructor(readonly prefix: string) {}

  /** False if the place is taken. */
  set(path: Step[], value: unknown): boolean {
    let branch = this.root;
    for (let depth = 0; depth < path.length - 1; depth++) {
      let next = branch.get(path[depth]!);
      if (next === undefined) branch.set(path[depth]!, (next = new Map()));
      if (!(next instanceof Map)) return false;
      branch = next as Branch;
    }
    const last = path.at(-1)!;
    if (branch.has(last)) return false;
    branch.set(last, value);
    return true;
  }

  items(): unknown[] {
    return build(this.root) as unknown[];
  }
}

function build(node: unknown): unknown {
  if (!(node instanceof Map)) return node;
  const steps = [...(node as Branch).keys()];
  if (steps.every((step) => typeof step === 'number')) {
    return steps.sort((a, b) => a - b).map((index) => build(node.get(index)));
  }
  return Object.fromEntries(steps.map((step) => [step, build(node.get(step))]));
}
