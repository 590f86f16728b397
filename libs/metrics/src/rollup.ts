import { floorTime, MINUTE, SERVICE_SESSION } from '#lib/events';
import type { Micros } from '#lib/events';
import { countedCostNanos, countsTokens, isOwnStep } from '#lib/graph';
import type { SessionSummary, Step } from '#lib/graph';
import { bucketOf } from './histogram.js';

/** The dimensions that a step takes from its session. */
export const SESSION_DIMENSIONS = ['objective_type', 'feature', 'version'] as const;
export const DIMENSIONS = ['agent', 'model', 'tool', ...SESSION_DIMENSIONS] as const;
export type Dimension = (typeof DIMENSIONS)[number];
type Labels = Pick<SessionSummary, (typeof SESSION_DIMENSIONS)[number]>;

/** Whole numbers, so that sums are exact and what is taken back cancels. */
export const MEASURES = ['count', 'ok', 'error', 'tasks', 'tokens', 'token_steps', 'cost_nanos', 'cost_steps'] as const;

export interface Series extends Record<Dimension, string | null> {
  kind: string;
}

/** What steps or sessions of one series add to one stretch of time. Rollups add up, and may be negative. */
export interface Rollup extends Series, Record<(typeof MEASURES)[number], number> {
  time: Micros;
  latency_buckets: number[];
  latency_counts: number[];
}

export function seriesKey({ kind, agent, model, tool, objective_type, feature, version }: Series): string {
  return JSON.stringify([kind, agent, model, tool, objective_type, feature, version]);
}

interface Sum {
  row: Rollup;
  latencies: Map<number, number>;
}

function addLatency({ latencies }: Sum, bucket: number, count: number): void {
  latencies.set(bucket, (latencies.get(bucket) ?? 0) + count);
}

/** Sums contributions by series and by stretch of time. */
export class Rollups {
  private readonly sums = new Map<string, Sum>();

  constructor(private readonly grain: Micros = MINUTE) {}

  /** Adds a step at its end time, or with -1 takes it back. */
  addStep(step: Step | null, { objective_type, feature, version }: Labels, sign: 1 | -1): void {
    if (step?.counted_at == null) return;
    const { kind, agent } = step;
    const model = step.model_served ?? step.model_requested;
    const tool = kind === 'tool' ? step.name : null;
    const sum = this.sumFor(step.counted_at, { kind, agent, model, tool, objective_type, feature, version });
    const { row } = sum;
    if (countsTokens(step) && (step.input_tokens ?? step.output_tokens) !== null) {
      row.tokens += sign * ((step.input_tokens ?? 0) + (step.output_tokens ?? 0));
      row.token_steps += sign;
    }
    const cost = countedCostNanos(step);
    if (cost !== null) {
      row.cost_nanos += sign * cost;
      row.cost_steps += sign;
    }
    if (!isOwnStep(step)) return;
    row.count += sign;
    if (step.status === 'ok' || step.status === 'error') row[step.status] += sign;
    if (step.duration_ms !== null && !step.cache_hit) addLatency(sum, bucketOf(step.duration_ms), sign);
  }

  /** Adds a session at its start, or with -1 takes it back. */
  addSession(session: SessionSummary & { session_id: string }, sign: 1 | -1): void {
    const { started_at, agent, objective_type, feature, version } = session;
    if (started_at === null || session.session_id === SERVICE_SESSION) return;
    const { row } = this.sumFor(started_at, {
      kind: 'session',
      agent,
      model: null,
      tool: null,
      objective_type,
      feature,
      version,
    });
    row.count += sign;
    row.tasks += sign * session.task_count!;
  }

  addRollup(rollup: Rollup, sign: 1 | -1 = 1): void {
    const sum = this.sumFor(rollup.time, rollup);
    for (const measure of MEASURES) sum.row[measure] += sign * rollup[measure];
    rollup.latency_buckets.forEach((bucket, at) => addLatency(sum, bucket, sign * rollup.latency_counts[at]!));
  }

  /** The sums, without those that cancelled out. */
  rows(): Rollup[] {
    const rows: Rollup[] = [];
    for (const { row, latencies } of this.sums.values()) {
      row.latency_buckets = [...latencies.keys()].filter((bucket) => latencies.get(bucket) !== 0);
      row.latency_counts = row.latency_buckets.map((bucket) => latencies.get(bucket)!);
      if (row.latency_buckets.length > 0 || MEASURES.some((measure) => row[measure] !== 0)) rows.push(row);
    }
    return rows;
  }

  private sumFor(at: Micros, series: Series): Sum {
    const key = `${at / this.grain}${seriesKey(series)}`;
    let sum = this.sums.get(key);
    if (!sum) {
      const { kind, agent, model, tool, objective_type, feature, version } = series;
      const measures = { count: 0, ok: 0, error: 0, tasks: 0, tokens: 0, token_steps: 0, cost_nanos: 0, cost_steps: 0 };
      const time = floorTime(at, this.grain);
      const row = {
        time,
        kind,
        agent,
        model,
        tool,
        objective_type,
        feature,
        version,
        ...measures,
        latency_buckets: [],
        latency_counts: [],
      };
      this.sums.set(key, (sum = { row, latencies: new Map() }));
    }
    return sum;
  }
}
