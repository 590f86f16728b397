// Usage is counted where it was spent. A step tells its parent whether usage is reported at or below it, and the parent
// counts the children that do, so a change climbs only as far as it changes that answer.
import type { Step } from './step.js';

const TOKENS = 1;
const COST = 2;
const LLM_TOKENS = 4;
const LLM_COST = 8;

/** What a step tells its parent, as bits. */
export function reports(step: Step): number {
  const tokens =
    step.input_tokens! +
      step.output_tokens! +
      step.cache_read_tokens! +
      step.cache_write_tokens! +
      step.reasoning_tokens! >
    0;
  const cost = step.cost_usd! > 0;
  const isLlm = step.kind === 'llm';
  const any = (tokens || step.tokens_below > 0 ? TOKENS : 0) | (cost || step.cost_below > 0 ? COST : 0);
  // A model call that a tool makes is not part of the model call above that tool.
  if (step.kind === 'tool') return any;
  return (
    any |
    ((isLlm && tokens) || step.llm_tokens_below > 0 ? LLM_TOKENS : 0) |
    ((isLlm && cost) || step.llm_cost_below > 0 ? LLM_COST : 0)
  );
}

/** Adds a child's report to its parent's counts, or with -1 takes it back. */
export function tally(parent: Step, report: number, sign: 1 | -1): void {
  if (report & TOKENS) parent.tokens_below += sign;
  if (report & COST) parent.cost_below += sign;
  if (report & LLM_TOKENS) parent.llm_tokens_below += sign;
  if (report & LLM_COST) parent.llm_cost_below += sign;
}

export function countsTokens(step: Step): boolean {
  return !step.cache_hit && (step.kind === 'llm' ? step.llm_tokens_below : step.tokens_below) === 0;
}

/** The cost that counts at this step, in billionths of a dollar: whole numbers cancel exactly when taken back. */
export function countedCostNanos(step: Step): number | null {
  const counts = !step.cache_hit && (step.kind === 'llm' ? step.llm_cost_below : step.cost_below) === 0;
  return counts && step.cost_usd !== null ? Math.round(step.cost_usd * 1e9) : null;
}

/** False for a missing step, and for a model span that only wraps another record of the same call. */
export function isOwnStep(step: Step): boolean {
  return step.kind === 'llm' ? step.llm_tokens_below + step.llm_cost_below === 0 : step.kind !== 'missing';
}
