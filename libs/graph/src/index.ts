export { foldSteps } from './fold-steps.js';
export type { Loading, Need, StepChange } from './forest.js';
export { gapsIn } from './sequences.js';
export * from './session.js';
export { missingStep, STEP_KINDS } from './step.js';
export type { Step, StepKind, Told } from './step.js';
export * from './tell.js';
export { countedCostNanos, countsTokens, isOwnStep } from './usage.js';
export * from './memory.js';
