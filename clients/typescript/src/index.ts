import type { Fields } from './fields.js';
import { complete, context, CONTEXT_VARIABLE, start, startSession } from './scopes.js';
import type { Kind, Outcome, SessionFields, Step } from './scopes.js';

export type { Cause, Context, Fields, Message } from './fields.js';
export { wrapAnthropic } from './models/anthropic.js';
export { wrapOpenAI } from './models/openai.js';
export { addSecret, configure, flush } from './runtime.js';
export { context, event, resume, start, startSession } from './scopes.js';
export type { Kind, Outcome, SessionFields, Step } from './scopes.js';
export type { Settings } from './settings.js';

/** Runs the body as one session toward an objective. What it returns or throws is recorded, and passed on. */
export function session<T>(objective: string | SessionFields, body: (session: Step) => T): Outcome<T> {
  return complete(startSession(objective), body);
}

/** Runs the body as one step. What it returns or throws is recorded, and passed on. */
export type Recorder = <T>(what: string | Fields, body: (step: Step) => T) => Outcome<T>;

export const task: Recorder = (what, body) => complete(start('task', what), body);
export const llm: Recorder = (what, body) => complete(start('llm', what), body);
export const tool: Recorder = (what, body) => complete(start('tool', what), body);
export const step: Recorder = (what, body) => complete(start('step', what), body);

/** Makes each call of a function a step, with its arguments as the input. */
export function wrap<This, Args extends unknown[], Result>(
  kind: Kind,
  target: (this: This, ...args: Args) => Result,
  name: string = target.name,
): (this: This, ...args: Args) => Outcome<Result> {
  function wrapped(this: This, ...args: Args): Outcome<Result> {
    return complete(start(kind, { name, input: args.length > 1 ? args : args[0] }), () => target.apply(this, args));
  }
  // Frameworks name a tool after its function.
  return Object.defineProperties(wrapped, { name: { value: name }, length: { value: target.length } });
}

/** An environment that puts a subprocess or worker thread within the current step. */
export function env(base: Record<string, string | undefined> = process.env): Record<string, string | undefined> {
  return { ...base, [CONTEXT_VARIABLE]: JSON.stringify(context()) };
}
