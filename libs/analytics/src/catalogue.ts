/** How a metric is read from rollups. `value` and `count` are SQL aggregates; a latency has neither. */
export interface Metric {
  kinds: string[];
  sql?: { value: string; count: string };
  /** The value when nothing was counted. */
  none?: number;
}

const ANY_STEP = ['task', 'llm', 'tool', 'step'];
const latency = (kind: string): Metric => ({ kinds: [kind] });
const volume = (kind: string): Metric => ({
  kinds: [kind],
  sql: { value: 'sum("count")', count: 'sum("count")' },
  none: 0,
});
const failureRate = (kind: string): Metric => ({
  kinds: [kind],
  sql: { value: 'sum(error) / nullif(sum(ok + error), 0)', count: 'sum(ok + error)' },
});

export const METRICS = {
  tasks_per_objective: {
    kinds: ['session'],
    sql: { value: 'sum(tasks) / nullif(sum("count"), 0)', count: 'sum("count")' },
  },
  task_latency: latency('task'),
  llm_latency: latency('llm'),
  tool_latency: latency('tool'),
  task_failure_rate: failureRate('task'),
  llm_failure_rate: failureRate('llm'),
  tool_failure_rate: failureRate('tool'),
  tokens: { kinds: ANY_STEP, sql: { value: 'sum(tokens)', count: 'sum(token_steps)' } },
  cost: { kinds: ANY_STEP, sql: { value: 'sum(cost_nanos) / 1e9', count: 'sum(cost_steps)' } },
  sessions: volume('session'),
  tasks: volume('task'),
  llm_calls: volume('llm'),
  tool_calls: volume('tool'),
} satisfies Record<string, Metric>;

export type MetricName = keyof typeof METRICS;
export const METRIC_NAMES = Object.keys(METRICS) as [MetricName, ...MetricName[]];
