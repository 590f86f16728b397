// The rules of docs/events.md, applied the slow and obvious way to a whole session at once.
import type { AuditEvent } from '#lib/events';

const TOKENS = ['input_tokens', 'output_tokens', 'cache_read_tokens', 'cache_write_tokens', 'reasoning_tokens'];
const LIFECYCLE = /^(task\.(created|selected)|(task|llm|tool|step)\.(started|ended))$/;

const byBytes = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
const known = (values: any[]) => values.filter((value) => value !== null && value !== undefined);
const first = (values: any[]) => known(values)[0] ?? null;
const real = (time: bigint | null) => time !== null && time > 0n;

export function inStoryOrder(events: AuditEvent[]): AuditEvent[] {
  const compare = (a: any, b: any) =>
    a === b ? 0 : a === null ? 1 : b === null ? -1 : typeof a === 'string' ? byBytes(a, b) : a < b ? -1 : 1;
  const fields = ['timestamp', 'producer_id', 'seq', 'event_id'] as const;
  return events.toSorted((a, b) => fields.map((field) => compare(a[field], b[field])).find(Boolean) ?? 0);
}

function stepIdOf(event: AuditEvent) {
  if (!LIFECYCLE.test(event.event_type)) return null;
  return event.step_id ?? (event.event_type.endsWith('.ended') ? event.event_id : null);
}

function stepFrom(step_id: string, own: AuditEvent[]) {
  const field = (name: string) => first(own.map((event: any) => event[name]));
  const end = own.findLast((event) => event.event_type.endsWith('.ended'));
  const start = own
    .map((event) =>
      event.event_type.endsWith('.started') && event.started_at === null
        ? { time: event.timestamp, ns: event.monotonic_ns, by: event.producer_id }
        : { time: event.started_at, ns: null, by: null },
    )
    .find(({ time, ns }) => time !== null || ns !== null);
  let duration = null;
  if (start?.ns != null && end?.monotonic_ns != null && start.by !== null && start.by === end.producer_id) {
    duration = Number(end.monotonic_ns - start.ns) / 1e6;
  } else if (start && end && real(start.time) && real(end.timestamp)) {
    duration = Number(end.timestamp! - start.time!) / 1e3;
  }
  const waiting = own.some((event) => event.event_type.endsWith('.started')) ? 'running' : 'pending';
  return {
    step_id,
    kind: own[0]?.event_type.split('.')[0] ?? 'missing',
    status: own.length === 0 ? null : end ? (end.status ?? 'ok') : waiting,
    duration_ms: duration !== null && duration >= 0 ? duration : null,
    end,
    cut: false,
    cached: own.some((event) => event.attributes.cache_hit === 'true'),
    ...Object.fromEntries(
      ['parent_step_id', 'name', 'agent', 'model_requested', 'model_served', 'cost_usd', ...TOKENS].map((name) => [
        name,
        field(name),
      ]),
    ),
  } as any;
}

export function twinSteps(events: AuditEvent[]): any[] {
  const story = inStoryOrder(events);
  const steps = new Map<string, any>();
  for (const id of new Set(known(story.map(stepIdOf))))
    steps.set(
      id,
      stepFrom(
        id,
        story.filter((event) => stepIdOf(event) === id),
      ),
    );
  for (const id of known([...steps.values()].map((step) => step.parent_step_id)))
    if (!steps.has(id)) steps.set(id, stepFrom(id, []));
  const all = [...steps.values()].toSorted((a, b) => byBytes(a.step_id, b.step_id));

  const ancestors = (step: any) => {
    const found: any[] = [];
    for (let at = steps.get(step.parent_step_id); at && !found.includes(at); at = steps.get(at.parent_step_id))
      found.push(at);
    return found;
  };
  for (const step of all) if (ancestors(step).includes(step)) Object.assign(step, { parent_step_id: null, cut: true });

  const hasTokens = (step: any) => TOKENS.some((name) => step[name] > 0);
  const hasCost = (step: any) => step.cost_usd > 0;
  const yields = (step: any, reports: (step: any) => boolean) =>
    all.some((below) => {
      const path = ancestors(below);
      if (!reports(below) || !path.includes(step)) return false;
      return (
        step.kind !== 'llm' ||
        (below.kind === 'llm' && !path.slice(0, path.indexOf(step)).some((between) => between.kind === 'tool'))
      );
    });
  return all.map((step) => ({
    ...step,
    agent: first([step, ...ancestors(step)].map((one) => one.agent)),
    path: [step, ...ancestors(step)].map((one) => one.step_id).toReversed(),
    tokensCount: !step.cached && !yields(step, hasTokens),
    costCounts: !step.cached && !yields(step, hasCost),
    isCall: step.kind !== 'llm' || !(yields(step, hasTokens) || yields(step, hasCost)),
  }));
}

export function twinEdges(events: AuditEvent[]): string[] {
  const parents = twinSteps(events).filter((step) => step.parent_step_id !== null);
  const edges = [
    ...parents.map((step) => [step.parent_step_id, step.step_id, 'parent']),
    ...events.flatMap((event) => event.causes.map((cause) => [cause.step_id, stepIdOf(event), cause.kind])),
  ];
  return [...new Set(edges.filter(([, to]) => to !== null).map((edge) => JSON.stringify(edge)))].toSorted();
}

export function twinSession(events: AuditEvent[], receivedAt: bigint) {
  const story = inStoryOrder(events);
  const steps = twinSteps(events);
  const ofType = (type: string) => story.filter((event) => event.event_type === type);
  const roots = story.filter((event) => event.parent_step_id === null && stepIdOf(event) !== null);
  const own = [...ofType('session.started'), ...ofType('session.ended')];
  const ranked = [...own, ...roots, ...story];
  const total = (values: any[]) => (known(values).length > 0 ? sum(known(values)) : null);
  const calls = (kind: string) => steps.filter((step) => step.kind === kind && step.isCall).length;
  const earliest = (times: bigint[]) => times.reduce((a, b) => (a < b ? a : b));
  const timeOf = (event: AuditEvent) => [event.started_at, event.timestamp].filter(real) as bigint[];
  const start = ofType('session.started').find((event) => timeOf(event).length > 0);
  const numbered = story.filter((event) => event.seq !== null);
  const gaps = [...new Set(numbered.map((event) => event.producer_id))].map((producer) => {
    const seen = new Set(numbered.filter((event) => event.producer_id === producer).map((event) => event.seq!));
    return Math.max(...seen) + 1 - seen.size;
  });
  const cost = total(steps.filter((step) => step.costCounts).map((step) => step.cost_usd));
  return {
    objective: first(
      [...own, ...roots.filter((event) => event.event_type.startsWith('task.'))].map((event) => event.name),
    ),
    status: ofType('session.ended').length > 0 ? (ofType('session.ended').at(-1)!.status ?? 'ok') : 'running',
    started_at: earliest(
      start ? timeOf(start) : story.flatMap((event) => (timeOf(event).length > 0 ? timeOf(event) : [receivedAt])),
    ),
    agent: first(ranked.map((event) => event.agent)),
    objective_type: first(ranked.map((event) => event.attributes.objective_type)),
    task_count: calls('task'),
    llm_calls: calls('llm'),
    tool_calls: calls('tool'),
    input_tokens: total(steps.filter((step) => step.tokensCount).map((step) => step.input_tokens)),
    output_tokens: total(steps.filter((step) => step.tokensCount).map((step) => step.output_tokens)),
    cost_usd: cost === null ? null : Number(cost.toFixed(9)),
    missing_events: total(gaps),
  };
}

/** Each thing that a metric counts, with its time and dimensions. Every event must have a time. */
export function twinSamples(sessions: AuditEvent[][], metric: string): any[] {
  const [kind, measure] = metric.split('_');
  return sessions.flatMap((events) => {
    const session = twinSession(events, 0n);
    const { objective_type } = session;
    if (metric === 'tasks_per_objective') {
      return [
        {
          time: session.started_at,
          agent: session.agent,
          model: null,
          tool: null,
          objective_type,
          value: session.task_count,
        },
      ];
    }
    const valueOf = (step: any) => {
      if (metric === 'cost') return step.costCounts ? step.cost_usd : null;
      const tokens = known([step.input_tokens, step.output_tokens]);
      if (metric === 'tokens') return step.tokensCount && tokens.length > 0 ? sum(tokens) : null;
      if (step.kind !== kind || !step.isCall) return null;
      if (measure === 'latency') return step.cached ? null : step.duration_ms;
      return { ok: 0, error: 1 }[step.status as string] ?? null;
    };
    return twinSteps(events)
      .filter((step) => step.end && valueOf(step) !== null)
      .map((step) => ({
        time: step.end.timestamp,
        agent: step.agent,
        model: step.model_served ?? step.model_requested,
        tool: step.kind === 'tool' ? step.name : null,
        objective_type,
        value: valueOf(step),
      }));
  });
}

export function twinValue(metric: string, values: number[], quantile: number): number {
  if (metric === 'tokens' || metric === 'cost') return sum(values);
  if (!metric.endsWith('latency')) return sum(values) / values.length;
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(quantile * values.length - 1e-9) - 1)]!;
}

export const NODE_FIELDS = [
  'step_id',
  'parent_step_id',
  'kind',
  'name',
  'agent',
  'status',
  'duration_ms',
  'input_tokens',
  'cost_usd',
];

/** Steps from either side, in one order and with the fields that both have. */
export function comparable(steps: any[]): object[] {
  return steps
    .toSorted((a, b) => byBytes(a.step_id, b.step_id))
    .map((step) => Object.fromEntries(NODE_FIELDS.map((name) => [name, step[name]])));
}
