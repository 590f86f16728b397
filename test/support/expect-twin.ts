import { expect } from 'vitest';
import { formatTime, HOUR, MINUTE, parseSpan } from '#lib/events';
import type { AuditEvent } from '#lib/events';
import type { Random } from '../../bench/random.js';
import type { Deployment } from './deployment.js';
import { BASE_TIME } from './messy-sessions.js';
import { comparable, inStoryOrder, twinEdges, twinSamples, twinSession, twinSteps, twinValue } from './twin.js';

const METRICS = [
  'tasks_per_objective',
  'tokens',
  'cost',
  ...['task', 'llm', 'tool'].flatMap((kind) => [`${kind}_latency`, `${kind}_failure_rate`]),
];

export async function expectSessionsEqualTwin(server: Deployment, sessions: AuditEvent[][], random: Random) {
  for (const events of sessions) {
    const path = `/api/v1/sessions/${encodeURIComponent(events[0]!.session_id)}`;
    const steps = twinSteps(events);
    const { started_at, ...totals } = twinSession(events, 0n);
    expect(await server.get(path)).toMatchObject({
      ...totals,
      started_at: formatTime(started_at),
      event_count: events.length,
      conflicts: 0,
    });

    const limit = random.pick([7, 1000]);
    const told = await server.all(`${path}/events?limit=${limit}`);
    expect(told.map((event) => event.event_id)).toEqual(inStoryOrder(events).map((event) => event.event_id));
    expect(comparable(await server.all(`${path}/graph?limit=${limit}`, 'nodes'))).toEqual(comparable(steps));
    const edges = await server.all(`${path}/graph?limit=${limit}`, 'edges');
    expect(edges.map(({ from, to, kind }) => JSON.stringify([from, to, kind])).toSorted()).toEqual(twinEdges(events));
    if (steps.length === 0) continue;

    const step = random.pick(steps);
    const about = async (route: string) =>
      (await server.all(`${path}/steps/${encodeURIComponent(step.step_id)}/${route}?limit=3`)).map(
        (node) => node.step_id,
      );
    expect(await about('why')).toEqual(step.path);
    const reached = new Set([step.step_id]);
    for (const id of reached) for (const edge of edges) if (edge.from === id) reached.add(edge.to);
    expect((await about('impact')).toSorted()).toEqual([...reached].slice(1).toSorted());
  }
}

/** The server must hold these sessions and no others. */
export async function expectMetricsEqualTwin(server: Deployment, sessions: AuditEvent[][], random: Random) {
  for (const metric of METRICS) {
    const samples = twinSamples(sessions, metric);
    for (const bucket of [null, '1m', '7m', '1h', '1d']) {
      const dimensions = ['agent', 'model', 'tool', 'objective_type'].filter(() => random.chance(0.3));
      const from = BASE_TIME - BigInt(random.below(40)) * HOUR + BigInt(random.below(20 * 3600) * 1e6);
      const to = from + BigInt(random.below(70 * 3600) * 1e6);
      const quantile = random.pick([0, 0.5, 0.95, 1]);
      const query = Object.entries({
        from: formatTime(from),
        to: formatTime(to),
        bucket,
        group_by: dimensions.join(),
        quantile: metric.endsWith('latency') && String(quantile),
      }).filter(([, value]) => value) as string[][];

      const width = bucket === null ? null : parseSpan(bucket)!;
      const start = from - (from % MINUTE);
      const expected = new Map<string, number[]>();
      for (const sample of samples.filter(({ time }) => time >= start && time - (time % MINUTE) < to)) {
        const key = JSON.stringify([
          formatTime(width ? sample.time - (sample.time % width) : start),
          ...dimensions.map((name) => sample[name]),
        ]);
        expected.set(key, [...(expected.get(key) ?? []), sample.value]);
      }
      const path = `/api/v1/metrics/${metric}?${new URLSearchParams(query)}`;
      const rows = (await server.all(path)).filter((row) => row.count > 0);
      const keyOf = (row: any) => JSON.stringify([row.time, ...dimensions.map((name) => row.group[name])]);
      expect(rows.map(keyOf).toSorted(), path).toEqual([...expected.keys()].toSorted());
      for (const row of rows) {
        const values = expected.get(keyOf(row))!;
        const exact = twinValue(metric, values, quantile);
        expect(row.count, path).toBe(values.length);
        expect(Math.abs(row.value - exact), path).toBeLessThanOrEqual(
          exact * (metric.endsWith('latency') ? 0.01 : 1e-9),
        );
      }
    }
  }
}
