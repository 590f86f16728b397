import { AsyncLocalStorage } from 'node:async_hooks';
import { randomBytes, randomUUID } from 'node:crypto';
import { basename } from 'node:path';
import { outcomeOf } from './errors.js';
import type { Cause, Context, Fields } from './fields.js';
import { record } from './runtime.js';
import { warn } from './warn.js';

export const CONTEXT_VARIABLE = 'CAUSELOG_CONTEXT';

export type Kind = 'task' | 'llm' | 'tool' | 'step';
const TYPES = {
  task: { started: 'task.started', ended: 'task.ended' },
  llm: { started: 'llm.started', ended: 'llm.ended' },
  tool: { started: 'tool.started', ended: 'tool.ended' },
  step: { started: 'step.started', ended: 'step.ended' },
};

export interface SessionFields extends Fields {
  session_id?: string;
  context_trace_id?: string;
}

/** `origin` is the step, in another session, that set this session off. */
type Scope = Context & { origin?: Cause };

const storage = new AsyncLocalStorage<Scope>();
const ID_PREFIX = `${randomBytes(6).toString('hex')}-`;
let stepCount = 0;

function readContext(given: unknown): Context | undefined {
  if (!given) return undefined;
  try {
    const { session_id, step_id, context_trace_id, agent } = typeof given === 'string' ? JSON.parse(given) : given;
    if (typeof session_id !== 'string' || session_id === '') throw new Error('it has no session_id');
    return { session_id, step_id: step_id ?? null, context_trace_id: context_trace_id ?? null, agent: agent ?? null };
  } catch (error) {
    warn('ignored a context that could not be read', error);
    return undefined;
  }
}

const inherited = readContext(process.env[CONTEXT_VARIABLE]);
let programScope: Scope | undefined;

/** What happens outside any session goes to one that lasts as long as the program. */
function openProgramSession(): Scope {
  const session = startSession(basename(process.argv[1] ?? 'node'));
  // Ahead of the listener that flushes.
  process.prependListener('exit', (code) =>
    session.end(code ? { status: 'error', attributes: { stop_reason: `exit code ${code}` } } : undefined),
  );
  return session.context;
}

const current = (): Scope => storage.getStore() ?? inherited ?? (programScope ??= openProgramSession());
const named = <F extends Fields>(what: string | F): F =>
  (typeof what === 'string' ? { name: what } : (what ?? {})) as F;

/** A session, task or call that has started. */
export class Step {
  #result: Fields | undefined;
  #hasEnded = false;

  constructor(
    private readonly endType: string,
    private readonly around: Context,
    /** Where the code within this step is. */
    readonly context: Context,
  ) {}

  /** The step's id, or the session's. */
  get id(): string {
    return this.context.step_id ?? this.context.session_id;
  }

  /** Adds fields, such as usage, to the event that will end the step. */
  set(fields: Fields): void {
    const earlier = this.#result;
    const attributes = earlier?.attributes ? { ...earlier.attributes, ...fields?.attributes } : fields?.attributes;
    this.#result = earlier ? { ...earlier, ...fields, attributes } : fields;
  }

  /** Only the first end counts. */
  end(fields?: Fields): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    if (fields) this.set(fields);
    record(this.endType, this.around, this.context.step_id, this.#result);
  }

  /** Ends the step with what was thrown. */
  fail(error: unknown): void {
    this.end(outcomeOf(error));
  }

  /** Ends the step with a return value, which is its output unless one was set. */
  succeed<T>(value: T): T {
    this.end(value === undefined || (this.#result && 'output' in this.#result) ? undefined : { output: value });
    return value;
  }

  /** Runs a function within the step, without ending it. */
  run<T>(body: () => T): T {
    return storage.run(this.context, body);
  }
}

/** Starts a step that you end yourself. */
export function start(kind: Kind, what: string | Fields): Step {
  const fields = named(what);
  const { session_id, step_id: parent, context_trace_id, agent: outerAgent, origin } = current();
  const agent = fields.agent ?? outerAgent;
  const id = fields.step_id ?? ID_PREFIX + ++stepCount;
  const parentId = fields.parent_step_id === undefined ? parent : fields.parent_step_id;
  const around = { session_id, step_id: parentId, context_trace_id, agent };
  const { started, ended } = TYPES[kind] ?? TYPES.step;
  record(started, around, id, origin ? { ...fields, causes: [origin, ...(fields.causes ?? [])] } : fields);
  return new Step(ended, around, { session_id, step_id: id, context_trace_id, agent });
}

/** Starts a session that you end yourself. One that starts within another joins its causal chain. */
export function startSession(what: string | SessionFields): Step {
  const { session_id: chosenId, context_trace_id, ...fields } = named<SessionFields>(what);
  const session_id = chosenId || randomUUID();
  const outer = storage.getStore() ?? inherited;
  const scope: Scope = {
    session_id,
    step_id: null,
    context_trace_id: context_trace_id ?? outer?.context_trace_id ?? session_id,
    agent: fields.agent ?? outer?.agent ?? null,
  };
  if (outer?.step_id) scope.origin = { kind: 'triggered_by', step_id: outer.step_id, session_id: outer.session_id };
  record('session.started', scope, null, fields);
  return new Step('session.ended', scope, scope);
}

export type Outcome<T> = T extends PromiseLike<infer Value> ? Promise<Value> : T;

function settle(step: Step, body: (step: Step) => unknown): unknown {
  try {
    const result = body(step) as Partial<PromiseLike<unknown>> | undefined;
    if (typeof result?.then !== 'function') return step.succeed(result);
    return Promise.resolve(result).then(
      (value) => step.succeed(value),
      (error: unknown) => {
        step.fail(error);
        throw error;
      },
    );
  } catch (error) {
    step.fail(error);
    throw error;
  }
}

/** Runs the body within the step, and ends the step as the body ends. */
export function complete<T>(step: Step, body: (step: Step) => T): Outcome<T> {
  return storage.run(step.context, settle, step, body) as Outcome<T>;
}

/** Records one event, such as a `thought` or a `handoff`, within the current step. */
export function event(type: string, fields?: Fields): void {
  record(type, current(), null, fields);
}

/** Where the calling code is, for `resume` in another thread, process or machine. */
export function context(): Context {
  const { session_id, step_id, context_trace_id, agent } = current();
  return { session_id, step_id, context_trace_id, agent };
}

/** Runs a function in a context from elsewhere, given as an object or as its JSON. */
export function resume<T>(given: Context | string | null | undefined, body: () => T): T {
  const scope = readContext(given);
  return scope ? storage.run(scope, body) : body();
}
