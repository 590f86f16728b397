import type { EventDraft, Micros } from '#lib/events';
import { redactText } from '#lib/redaction';
import type { Output, Placed } from './output.js';
import { canonicalJson, digest } from './values.js';

export type Draft = Omit<EventDraft, 'event_id' | 'session_id'>;
export type Details = Omit<Draft, 'event_type'>;
export type StepKind = 'task' | 'llm' | 'tool' | 'step';

/** Begins the id of a session's end that stands only for the end of the log, which may yet grow. */
export const END_OF_LOG = 'end-of-log-';

export const ROOT = { step_id: 'run' } as const;
export const INFERRED = { inferred: 'true' } as const;

export function causedBy(kind: string, ...steps: (string | undefined)[]): NonNullable<Draft['causes']> {
  return steps.flatMap((step_id) => (step_id === undefined ? [] : [{ kind, step_id }]));
}

/** Writes one session's events, and gives them their ids and order. */
export abstract class Run {
  protected seq = 0;
  protected line = 1;
  protected time: Micros | undefined;
  private ended = false;
  private root: string | undefined;
  private readonly open = new Map<string, string>();

  constructor(
    protected readonly out: Output,
    protected readonly format: string,
  ) {}

  protected abstract place(event: EventDraft, endOfLog: boolean): void;

  /** Opens the session. A source that has no tasks of its own gets one, `root`, which steps without a parent run within. */
  start(line: number, details: Details, root?: Details & { step_id: string }): void {
    this.add(line, 'session.started', details);
    if (!root) return;
    const { name, agent, timestamp } = details;
    this.add(line, 'task.started', { name, agent, timestamp, ...root });
    this.open.delete((this.root = root.step_id));
  }

  add(line: number, event_type: string, details: Details = {}): void {
    const event = this.checked(line, { ...details, event_type });
    if (!event) return;
    const [, kind, phase] = /^(task|llm|tool|step)\.(\w+)$/.exec(event_type) ?? [];
    if (kind && event.step_id) {
      if (this.root && event.step_id !== this.root && !this.open.has(event.step_id)) event.parent_step_id ??= this.root;
      if (phase === 'ended') this.open.delete(event.step_id);
      else this.open.set(event.step_id, kind);
    }
    this.place(event, false);
  }

  problem(line: number, message: string): void {
    this.out.problem(line, message);
  }

  /** The source says that the run is over, so the steps still open never finished. */
  end(line: number, details: Details): void {
    const timestamp = details.timestamp ?? this.time;
    for (const [step_id, kind] of this.open) {
      this.add(line, `${kind}.ended`, { step_id, status: 'cancelled', timestamp, attributes: INFERRED });
    }
    for (const { event_type, ...ending } of this.endings({ ...details, timestamp })) this.add(line, event_type, ending);
    this.ended = true;
  }

  /** The source has no more of this run. If it broke off within a step, the session is left running. */
  close(details: Details = {}): void {
    if (this.ended || this.open.size > 0 || this.seq === 0) return;
    const attributes = { stop_reason: 'end_of_log', ...details.attributes };
    for (const ending of this.endings({ ...details, timestamp: this.time, attributes })) {
      const event = this.checked(this.line, ending);
      if (event) this.place(event, true);
    }
  }

  private endings(details: Details): Draft[] {
    const session = { ...details, event_type: 'session.ended' };
    return this.root ? [{ ...details, event_type: 'task.ended', step_id: this.root }, session] : [session];
  }

  private checked(line: number, draft: Draft): EventDraft | undefined {
    const attributes = { ...draft.attributes, source_format: this.format };
    const event = this.out.checked(line, { ...draft, attributes, event_id: '-', session_id: '-' });
    this.line = line;
    if (event?.timestamp != null && (this.time === undefined || event.timestamp > this.time))
      this.time = event.timestamp;
    return event;
  }
}

/**
 * A run that its source does not name. Each event's id hashes the run up to that event, and the session takes the last
 * of them: runs that merely begin alike never share a session. The run is held in memory until it is closed.
 */
export class HashedRun extends Run {
  sessionId = '';
  private chain = '';
  private steps = 0;
  private readonly events: Placed[] = [];

  step(kind: StepKind): string {
    return `${kind}-${++this.steps}`;
  }

  override start(line: number, details: Details, root?: Details & { step_id: string }): void {
    super.start(line, { ...details, context_trace_id: this.traceOf(details.name) }, root);
  }

  /** Joins the runs toward one objective: trials, reruns, and a log's earlier imports. */
  traceOf(objective: string | null | undefined): string {
    return `objective-${digest(`${this.format} ${redactText(objective ?? '')}`)}`;
  }

  protected place(event: EventDraft, endOfLog: boolean): void {
    if (!endOfLog) this.chain = digest(this.chain + canonicalJson(event));
    event.event_id = endOfLog ? `${END_OF_LOG}${event.event_type}-${this.chain}` : this.chain;
    event.producer_id = 'import';
    event.seq = this.seq++;
    this.events.push({ line: this.line, event });
  }

  override close(details?: Details): void {
    super.close(details);
    if (this.events.length === 0) return;
    this.sessionId = this.out.distinct(`${this.format}-${this.chain}`);
    for (const { event } of this.events) event.session_id = this.sessionId;
    this.out.push({ kind: 'run', events: this.events });
  }
}

/** An id from a source, unless a secret is part of it. */
export function safeId(id: string): string {
  const redacted = redactText(id);
  return redacted === id ? id : `redacted-${digest(redacted)}`;
}

/**
 * A run with an id of its own, whose events stream. Their ids do not depend on their place in the file, because a log
 * may be rotated: each file that holds a part of the session is then one producer.
 */
export class NamedRun extends Run {
  private readonly sessionId: string;
  private producer: string | undefined;

  constructor(out: Output, format: string, sessionId: string) {
    super(out, format);
    this.sessionId = safeId(sessionId);
  }

  step(kind: StepKind, time: Micros | undefined): string {
    return this.out.distinct(`${kind}-${time ?? 'untimed'}`, { scope: this.sessionId, timed: time !== undefined });
  }

  protected place(event: EventDraft, endOfLog: boolean): void {
    const hash = digest(canonicalJson(event));
    event.session_id = this.sessionId;
    if (endOfLog) {
      // It takes no number, which the next line of the log will need.
      event.event_id = END_OF_LOG + hash;
    } else {
      event.event_id = this.out.distinct(hash, { scope: this.sessionId, timed: event.timestamp != null });
      event.producer_id = this.producer ??= `import-${hash}`;
      event.seq = this.seq++;
    }
    this.out.push({ kind: 'event', line: this.line, event });
  }
}
