import { sameProducer, USAGE_FIELDS } from '#lib/events';
import type { AuditEvent, Micros, Recorded, Status, Usage } from '#lib/events';
import { Ranks, slotsOf } from './ranks.js';

export const STEP_KINDS = ['task', 'llm', 'tool', 'step', 'missing'] as const;
export type StepKind = (typeof STEP_KINDS)[number];

export interface Step extends Usage {
  step_id: string;
  parent_step_id: string | null;
  /** The parent that the step named, if that edge is cut because it closes a cycle. */
  cut_parent_id: string | null;
  /** Sorts steps in the story order of their first events. */
  position: string;
  kind: StepKind;
  status: Status | 'pending' | 'running' | null;
  error_type: string | null;
  name: string | null;
  own_agent: string | null;
  /** Its own agent, or else its nearest ancestor's. */
  agent: string | null;
  provider: string | null;
  model_requested: string | null;
  model_served: string | null;
  cache_hit: boolean;
  started_at: Micros | null;
  ended_at: Micros | null;
  /** Where the step counts in metrics. Null until it ends. */
  counted_at: Micros | null;
  start_ns: bigint | null;
  end_ns: bigint | null;
  duration_ms: number | null;
  bad_time: boolean;
  children: number;
  // How many children report usage, themselves or further down; see usage.ts.
  tokens_below: number;
  cost_below: number;
  llm_tokens_below: number;
  llm_cost_below: number;
  ranks: string;
}

/** A step of which only the id is known. */
export function missingStep(step_id: string): Step {
  return {
    step_id,
    parent_step_id: null,
    cut_parent_id: null,
    position: '',
    kind: 'missing',
    status: null,
    error_type: null,
    name: null,
    own_agent: null,
    agent: null,
    provider: null,
    model_requested: null,
    model_served: null,
    input_tokens: null,
    output_tokens: null,
    cache_read_tokens: null,
    cache_write_tokens: null,
    reasoning_tokens: null,
    cost_usd: null,
    cache_hit: false,
    started_at: null,
    ended_at: null,
    counted_at: null,
    start_ns: null,
    end_ns: null,
    duration_ms: null,
    bad_time: false,
    children: 0,
    tokens_below: 0,
    cost_below: 0,
    llm_tokens_below: 0,
    llm_cost_below: 0,
    ranks: '',
  };
}

type Phase = 'queued' | 'started' | 'ended';

const LIFECYCLE = new Map<string, { kind: StepKind; phase: Phase }>([
  ['task.created', { kind: 'task', phase: 'queued' }],
  ['task.selected', { kind: 'task', phase: 'queued' }],
  ...(['task', 'llm', 'tool', 'step'] as const).flatMap((kind) =>
    (['started', 'ended'] as const).map((phase) => [`${kind}.${phase}`, { kind, phase }] as const),
  ),
]);

/** The step whose life this event is part of, if any. */
export function stepIdOf(event: AuditEvent): string | null {
  const stage = LIFECYCLE.get(event.event_type);
  if (!stage) return null;
  return event.step_id ?? (stage.phase === 'ended' ? event.event_id : null);
}

/** A time at or before 1970 comes from a clock that was never set. */
export function isPlausible(time: Micros | null): time is Micros {
  return time !== null && time > 0n;
}

/** A recorded event and its story key. */
export interface Told extends Recorded {
  key: string;
}

const MODEL_FACTS = ['provider', 'model_requested', 'model_served', ...USAGE_FIELDS] as const;
const SLOTS = slotsOf(['kind', 'parent', 'agent', 'start', 'end', 'name', ...MODEL_FACTS]);
const POSITION_LENGTH = 80;

/** Most events have none, and asking by name is much cheaper than the loop. */
function hasModelFacts(event: AuditEvent): boolean {
  const { provider, model_requested, model_served, input_tokens, output_tokens, cost_usd } = event;
  const details = event.cache_read_tokens ?? event.cache_write_tokens ?? event.reasoning_tokens;
  return (provider ?? model_requested ?? model_served ?? input_tokens ?? output_tokens ?? cost_usd ?? details) !== null;
}

function measure(step: Step, start: string | undefined, end: string | undefined): void {
  const { started_at, ended_at, start_ns, end_ns } = step;
  step.bad_time = [started_at, ended_at].some((time) => time !== null && !isPlausible(time));
  let millis: number | null = null;
  if (start_ns !== null && end_ns !== null && sameProducer(start!, end!)) {
    millis = Number(BigInt(end_ns) - BigInt(start_ns)) / 1e6;
  } else if (started_at !== null && ended_at !== null && !step.bad_time) {
    millis = Number(ended_at - started_at) / 1e3;
  }
  step.duration_ms = millis !== null && millis >= 0 ? millis : null;
  step.bad_time ||= millis !== null && millis < 0;
}

/** Merges events into a step, in place. Returns the parent that the step now names, for the caller to link. */
export function mergeStep(step: Step, events: Told[]): string | null {
  const ranks = new Ranks(SLOTS, step.ranks);
  let parent = step.cut_parent_id ?? step.parent_step_id;
  for (const { event, key, received_at, cache_hit } of events) {
    const { kind, phase } = LIFECYCLE.get(event.event_type)!;
    if (ranks.first('kind', key)) {
      step.kind = kind;
      step.position = key.slice(0, Math.min(key.lastIndexOf(' '), POSITION_LENGTH));
    }
    if (event.parent_step_id !== null && ranks.first('parent', key)) parent = event.parent_step_id;
    if (event.agent !== null && ranks.first('agent', key)) step.own_agent = event.agent;
    if (event.name !== null && ranks.first('name', key)) step.name = event.name;
    for (const field of hasModelFacts(event) ? MODEL_FACTS : []) {
      if (event[field] !== null && ranks.first(field, key)) step[field] = event[field] as never;
    }
    step.cache_hit ||= cache_hit;

    const startsNow = phase === 'started' && event.started_at === null;
    const start = startsNow ? event.timestamp : event.started_at;
    const startNs = startsNow ? event.monotonic_ns : null;
    if ((start !== null || startNs !== null) && ranks.first('start', key)) {
      step.started_at = start;
      step.start_ns = startNs;
    }

    if (phase !== 'ended') {
      if (step.counted_at === null && step.status !== 'running')
        step.status = phase === 'started' ? 'running' : 'pending';
    } else if (ranks.last('end', key)) {
      step.status = event.status ?? 'ok';
      step.error_type = event.error_type;
      step.ended_at = event.timestamp;
      step.end_ns = event.monotonic_ns;
      step.counted_at = isPlausible(event.timestamp) ? event.timestamp : received_at;
    }
  }
  measure(step, ranks.of('start'), ranks.of('end'));
  step.ranks = ranks.toString();
  return parent;
}
