/**
 * Both SDKs send every attempt of every helper through their `fetch`, so that is where calls are recorded: the prompt is
 * the one on the wire, and the retries that an SDK hides are seen.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import { failure, outcomeOf } from '../errors.js';
import type { Fields } from '../fields.js';
import { context, start } from '../scopes.js';
import type { Step } from '../scopes.js';
import { warn } from '../warn.js';
import { Answer } from './answer.js';
import { object, text } from './dialect.js';
import type { Dialect } from './dialect.js';

interface Sdk {
  fetch: typeof fetch;
  fetchWithTimeout(url: unknown, init: RequestInit | undefined, ...rest: unknown[]): Promise<Response>;
  withOptions?(options: unknown): object;
}

/** `fetch` gets one signal for both the SDK's timeout and the caller's abort. This is the caller's own. */
const callerSignal = new AsyncLocalStorage<AbortSignal | null | undefined>();
const recordingFetches = new WeakSet<typeof fetch>();
const instrumented = new WeakSet<object>();

/** Attempts that failed, by where and what they asked, for a retry to point to. */
const failed = new Map<string, string>();
const FAILED_KEPT = 64;

function safely<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    warn('could not record a model call in full', error);
    return undefined;
  }
}

class Attempt {
  readonly step: Step;
  readonly isStream: boolean;
  private readonly retryKey: string;

  constructor(
    provider: string,
    readonly dialect: Dialect,
    init: RequestInit,
  ) {
    const { model, ...request } = object(JSON.parse(init.body as string));
    const retries = Number(new Headers(init.headers).get('x-stainless-retry-count'));
    const attributes: Record<string, unknown> = { attempt: retries + 1 };
    for (const key in request) if (!dialect.promptKeys.includes(key)) attributes[`param.${key}`] = request[key];
    const messages = dialect.prompt(request);
    messages.forEach(({ role: _a, content: _b, name: _c, tool_calls: _d, tool_call_id: _e, ...others }, index) => {
      for (const key in others) attributes[`messages.${index}.${key}`] = others[key];
    });

    const { session_id, step_id } = context();
    this.retryKey = `${session_id} ${step_id} ${init.body as string}`;
    const previous = retries > 0 ? failed.get(this.retryKey) : undefined;
    if (previous) failed.delete(this.retryKey);
    this.isStream = request.stream === true;
    this.step = start('llm', {
      name: text(model),
      provider,
      model_requested: text(model),
      messages,
      attributes,
      causes: previous ? [{ kind: 'retry_of', step_id: previous }] : undefined,
    });
  }

  noteFailure(): void {
    failed.set(this.retryKey, this.step.id);
    if (failed.size > FAILED_KEPT) failed.delete(failed.keys().next().value!);
  }
}

/** Why a request or its body broke off. An SDK also aborts a stream when its reader leaves the loop. */
function interruption(error: unknown, init: RequestInit, isStreaming: boolean): Fields {
  if (!init.signal?.aborted) return outcomeOf(error);
  const caller = callerSignal.getStore();
  if (caller?.aborted)
    return caller.reason?.name === 'TimeoutError' ? outcomeOf(caller.reason) : { status: 'cancelled' };
  return isStreaming ? { status: 'cancelled' } : failure('timeout', 'Request timed out');
}

/** Reads ahead of the caller, so that a stream which is dropped without a word still ends, with its usage. */
function observe(response: Response, attempt: Attempt, init: RequestInit): Response {
  const answer = new Answer(attempt.dialect, response, attempt.isStream);
  const end = (why?: Fields): void => attempt.step.end(safely(() => answer.outcome(why)) ?? why);
  if (!response.body) {
    end();
    return response;
  }
  const source = response.body.getReader();
  let brokenBy: { error: unknown } | undefined;
  const body = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        void pump(controller);
      },
      // Failing a stream discards its queue, so that waits until the caller has had all that came.
      pull(controller) {
        if (brokenBy) controller.error(brokenBy.error);
      },
      async cancel(reason) {
        end({ status: 'cancelled' });
        await source.cancel(reason).catch(() => undefined);
      },
    },
    { highWaterMark: 1 },
  );

  async function pump(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    try {
      for (let next = await source.read(); !next.done; next = await source.read()) {
        const bytes = next.value as Uint8Array;
        safely(() => answer.add(bytes));
        controller.enqueue(bytes);
      }
      end();
      controller.close();
    } catch (error) {
      end(interruption(error, init, attempt.isStream));
      brokenBy = { error };
      if (init.signal?.aborted || controller.desiredSize === 1) controller.error(error);
    }
  }
  return Object.defineProperty(new Response(body, response), 'url', { value: response.url });
}

/** An SDK cancels the body of a failure that it will retry, so the reason is read first. */
async function observeFailure(response: Response, attempt: Attempt): Promise<Response> {
  attempt.noteFailure();
  const answer = new Answer(attempt.dialect, response, false);
  const body = await response
    .clone()
    .arrayBuffer()
    .catch(() => new ArrayBuffer(0));
  answer.add(new Uint8Array(body));
  attempt.step.end(answer.outcome());
  return response;
}

function recordingFetch(inner: typeof fetch, provider: string, dialects: Dialect[]): typeof fetch {
  return async (input, init) => {
    const path = String(input).split('?')[0]!;
    const dialect = typeof init?.body === 'string' ? dialects.find((each) => each.path.test(path)) : undefined;
    const attempt = dialect && safely(() => new Attempt(provider, dialect, init!));
    if (!attempt) return inner(input, init);
    let response: Response;
    try {
      response = await inner(input, init);
    } catch (error) {
      attempt.noteFailure();
      attempt.step.end(interruption(error, init!, false));
      throw error;
    }
    if (!response.ok) return observeFailure(response, attempt);
    const observed = safely(() => observe(response, attempt, init!));
    if (!observed) attempt.step.end();
    return observed ?? response;
  };
}

export function instrument<Client extends object>(client: Client, provider: string, dialects: Dialect[]): Client {
  const sdk = client as unknown as Sdk;
  if (instrumented.has(client)) return client;
  if (typeof sdk?.fetch !== 'function' || typeof sdk.fetchWithTimeout !== 'function') {
    warn(`this is not a client of the ${provider} SDK, so its calls are not recorded`);
    return client;
  }
  instrumented.add(client);
  // A copy made by `withOptions` starts with its original's.
  if (!recordingFetches.has(sdk.fetch))
    recordingFetches.add((sdk.fetch = recordingFetch(sdk.fetch, provider, dialects)));
  const { fetchWithTimeout, withOptions } = sdk;
  sdk.fetchWithTimeout = (url, init, ...rest) =>
    callerSignal.run(init?.signal, () => fetchWithTimeout.call(sdk, url, init, ...rest));
  if (withOptions) sdk.withOptions = (options) => instrument(withOptions.call(sdk, options), provider, dialects);
  return client;
}
