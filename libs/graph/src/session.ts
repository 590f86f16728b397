import { TOKEN_FIELDS } from '#lib/events';
import type { AuditEvent, Micros, Status, Usage } from '#lib/events';
import type { StepChange } from './forest.js';
import { Ranks, slotsOf } from './ranks.js';
import { addToRuns, gapsIn } from './sequences.js';
import type { Runs } from './sequences.js';
import { isPlausible, stepIdOf } from './step.js';
import type { Step, Told } from './step.js';
import { countedCostNanos, countsTokens, isOwnStep } from './usage.js';

const LABELS = ['objective_type', 'feature', 'version', 'user_id'] as const;
const COUNTS = ['task_count', 'llm_calls', 'tool_calls', 'step_count', 'failed_steps', 'open_steps'] as const;

/** What the fold must remember beside the figures themselves. */
export interface SessionFold {
  ranks: string;
  producers: [id: string | null, seen: Runs][];
  /** For each token field and then cost: the sum, and how many steps are in it. */
  sums: number[];
  reporters: number[];
  /** Whether `started_at` was told by a producer's clock rather than by ours. */
  timed: boolean;
  /** The ids of the events whose attributes the session shows. */
  start_event: string | null;
  end_event: string | null;
}

export interface SessionSummary
  extends Usage, Record<(typeof LABELS)[number], string | null>, Record<(typeof COUNTS)[number], number | null> {
  started_at: Micros | null;
  ended_at: Micros | null;
  duration_ms: number | null;
  status: Status | 'running' | null;
  objective: string | null;
  agent: string | null;
  context_trace_id: string | null;
  missing_events: number | null;
  fold: SessionFold | null;
}

const nulls = <Key extends string>(keys: readonly Key[]): Record<Key, null> =>
  Object.fromEntries(keys.map((key) => [key, null])) as Record<Key, null>;

/** The summary of a session that has no events. */
export const NO_SUMMARY: SessionSummary = nulls([
  ...LABELS,
  ...COUNTS,
  ...TOKEN_FIELDS,
  'cost_usd',
  'started_at',
  'ended_at',
  'duration_ms',
  'status',
  'objective',
  'agent',
  'context_trace_id',
  'missing_events',
  'fold',
]);

const SLOTS = slotsOf(['start', 'end', 'objective', 'attributes', 'agent', 'context_trace_id', ...LABELS]);
const isLabel = (key: string): key is (typeof LABELS)[number] => (LABELS as readonly string[]).includes(key);
const COST = TOKEN_FIELDS.length;

/** The session's own events speak for it first, then its root steps, then the rest. */
function tierOf(event: AuditEvent): '0' | '1' | '2' | '3' {
  if (event.event_type === 'session.started') return '0';
  if (event.event_type === 'session.ended') return '1';
  return event.parent_step_id === null && stepIdOf(event) !== null ? '2' : '3';
}

function mergeEvents(session: SessionSummary, fold: SessionFold, events: Told[]): void {
  const ranks = new Ranks(SLOTS, fold.ranks);
  for (const { event, key, received_at } of events) {
    const tier = tierOf(event);
    const objective = tier === '0' ? (event.name ?? event.input) : event.name;
    const namesIt = tier < '2' || (tier === '2' && event.event_type.startsWith('task.'));
    if (objective !== null && namesIt && ranks.first('objective', tier + key)) session.objective = objective;
    if (event.agent !== null && ranks.first('agent', tier + key)) session.agent = event.agent;
    if (event.context_trace_id !== null && ranks.first('context_trace_id', tier + key)) {
      session.context_trace_id = event.context_trace_id;
    }
    for (const label in event.attributes) {
      if (isLabel(label) && ranks.first(label, tier + key)) session[label] = event.attributes[label]!;
    }
    if ((tier === '0' || tier === '2') && ranks.first('attributes', tier + key)) fold.start_event = event.event_id;
    if (tier === '1' && ranks.last('end', key)) {
      session.status = event.status ?? 'ok';
      session.ended_at = isPlausible(event.timestamp) ? event.timestamp : null;
      fold.end_event = event.event_id;
    }

    const { started_at, timestamp } = event;
    const told =
      isPlausible(started_at) && !(isPlausible(timestamp) && timestamp < started_at) ? started_at : timestamp;
    const timed = isPlausible(told);
    const time = timed ? told : received_at;
    // A timed session.started fixes the start. Until one comes, the earliest time stands in.
    const isStart =
      tier === '0' && timed
        ? ranks.first('start', key)
        : ranks.of('start') === undefined && (session.started_at === null || time < session.started_at);
    if (isStart) {
      session.started_at = time;
      fold.timed = timed;
    }
  }
  fold.ranks = ranks.toString();
  const micros = fold.timed && session.ended_at !== null ? Number(session.ended_at - session.started_at!) : -1;
  session.duration_ms = micros < 0 ? null : micros / 1e3;
}

function mergeSequences(session: SessionSummary, fold: SessionFold, events: Told[]): void {
  const fresh = new Map<string | null, number[]>();
  for (const { event } of events) {
    if (event.seq !== null && !fresh.get(event.producer_id)?.push(event.seq)) fresh.set(event.producer_id, [event.seq]);
  }
  if (fresh.size === 0) return;
  const seen = new Map(fold.producers);
  for (const [producer, values] of fresh) seen.set(producer, addToRuns(seen.get(producer) ?? [], values));
  fold.producers = [...seen];
  const gaps = fold.producers.flatMap(([, runs]) => gapsIn(runs));
  session.missing_events = gaps.reduce((sum, [first, last]) => sum + last - first + 1, 0);
}

function count(session: SessionSummary, fold: SessionFold, step: Step | null, sign: 1 | -1): void {
  if (!step) return;
  const add = (slot: number, value: number | null): void => {
    if (value === null) return;
    fold.sums[slot]! += sign * value;
    fold.reporters[slot]! += sign;
  };
  if (countsTokens(step)) TOKEN_FIELDS.forEach((field, slot) => add(slot, step[field]));
  add(COST, countedCostNanos(step));
  if (step.kind !== 'missing') session.step_count! += sign;
  if (!isOwnStep(step)) return;
  if (step.kind === 'task') session.task_count! += sign;
  if (step.kind === 'llm') session.llm_calls! += sign;
  if (step.kind === 'tool') session.tool_calls! += sign;
  if (step.status === 'error') session.failed_steps! += sign;
  if (step.status === 'running') session.open_steps! += sign;
}

/** The session after these new events and the changes that they made to its steps. `before` is left alone. */
export function foldSession<Session extends SessionSummary>(
  before: Session,
  events: Told[],
  changes: StepChange[],
): Session {
  const zeros = Array.from({ length: COST + 1 }, () => 0);
  const old = before.fold ?? {
    ranks: '',
    producers: [],
    sums: zeros,
    reporters: zeros,
    timed: false,
    start_event: null,
    end_event: null,
  };
  const fold = { ...old, sums: [...old.sums], reporters: [...old.reporters] };
  const session = { ...before, fold };
  const summary: SessionSummary = session;
  summary.status ??= 'running';
  for (const name of COUNTS) summary[name] ??= 0;

  mergeEvents(summary, fold, events);
  mergeSequences(summary, fold, events);
  for (const change of changes) {
    count(summary, fold, change.before, -1);
    count(summary, fold, change.after, 1);
  }
  TOKEN_FIELDS.forEach((field, slot) => (summary[field] = fold.reporters[slot]! > 0 ? fold.sums[slot]! : null));
  summary.cost_usd = fold.reporters[COST]! > 0 ? fold.sums[COST]! / 1e9 : null;
  return session;
}
