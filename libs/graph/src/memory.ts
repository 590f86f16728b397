import { foldSteps } from './fold-steps.js';
import type { Need } from './forest.js';
import { foldSession } from './session.js';
import type { SessionSummary } from './session.js';
import type { Step, Told } from './step.js';

/** A whole session folded in memory, for checking and remaking what is stored. */
export class FoldedSession<Session extends SessionSummary> {
  readonly steps = new Map<string, Step>();
  /** How many steps the folds have read and written. */
  work = 0;
  private readonly children = new Map<string | null, Set<string>>();

  constructor(public session: Session) {}

  add(events: Told[]): this {
    const fold = foldSteps(events, this.steps.size > 0);
    let turn = fold.next([]);
    while (!turn.done) turn = fold.next(turn.value.flatMap((need) => this.answer(need)));
    for (const { before, after } of turn.value) {
      if (before) {
        this.steps.delete(before.step_id);
        this.children.get(before.parent_step_id)!.delete(before.step_id);
      }
      if (after) {
        this.steps.set(after.step_id, after);
        const siblings = this.children.get(after.parent_step_id) ?? new Set();
        this.children.set(after.parent_step_id, siblings.add(after.step_id));
      }
    }
    this.work += turn.value.length;
    this.session = foldSession(this.session, events, turn.value);
    return this;
  }

  private answer({ direction, step_id, limit }: Need): Step[] {
    const found: Step[] = [];
    const take = (ids: Iterable<string | null> = []): void => {
      for (const id of ids) {
        if (found.length === limit) return;
        if (id !== null && this.steps.has(id)) found.push(this.steps.get(id)!);
      }
    };
    take(direction === 'up' ? [step_id] : this.children.get(step_id));
    for (const step of found) take(direction === 'up' ? [step.parent_step_id] : this.children.get(step.step_id));
    this.work += found.length;
    return found;
  }
}
