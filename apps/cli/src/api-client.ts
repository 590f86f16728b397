import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson, stringifyJson, toJsonEvent } from '#lib/events';
import type { EventDraft, Receipt } from '#lib/events';
import { linesOf } from './lines.js';
import { CommandError, progressBar } from './terminal.js';

const RETRIES = 8;

/** The server's answer to a request that it would not or could not carry out. */
export class Refusal extends CommandError {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(`The server answered ${status}: ${detail}`);
  }
}

export class ApiClient {
  /** Until the server has answered once, a failure to connect more likely means a wrong address than an outage. */
  private hasAnswered = false;

  constructor(
    readonly url: string,
    private readonly headers: Record<string, string>,
  ) {}

  static fromEnv(): ApiClient {
    const { CAUSELOG_URL, CAUSELOG_API_KEY: key, CAUSELOG_PROJECT: project } = process.env;
    if (!key) throw new CommandError('Set CAUSELOG_API_KEY; the server printed an admin key at its first start');
    const url = (CAUSELOG_URL || 'http://127.0.0.1:4700').replace(/\/+$/, '');
    return new ApiClient(url, {
      authorization: `Bearer ${key.trim()}`,
      ...(project && { 'causelog-project': project }),
    });
  }

  /** Throws unless the answer is a success. Waits out 429 and 503, and lost connections where repeating is safe. */
  async request(method: string, path: string, body?: unknown, isRepeatable = method === 'GET'): Promise<Response> {
    const init = {
      method,
      headers: { ...this.headers, 'content-type': 'application/json' },
      body: body === undefined ? null : stringifyJson(body),
    };
    for (let attempt = 0; ; attempt++) {
      const response = await fetch(this.url + path, init).catch((error: Error) => {
        if (this.hasAnswered && isRepeatable && attempt < RETRIES) return null;
        throw new CommandError(
          `Cannot reach ${this.url} (${((error.cause ?? error) as Error).message}). Is the server running, and CAUSELOG_URL right?`,
        );
      });
      this.hasAnswered = true;
      if (response?.ok) return response;
      const problem = (await response?.json().catch(() => null)) as { detail?: string } | null;
      if (response && (attempt === RETRIES || ![429, 503].includes(response.status))) {
        throw new Refusal(response.status, problem?.detail ?? response.statusText);
      }
      await sleep(Math.max(1000 * Number(response?.headers.get('retry-after') ?? 0) || 0, 200 * 2 ** attempt));
    }
  }

  async call<T>(method: string, path: string, body?: unknown): Promise<T> {
    return parseJson(await (await this.request(method, path, body)).text()) as T;
  }

  get<T>(path: string): Promise<T> {
    return this.call('GET', path);
  }

  /** Runs a long task that answers line by line, and shows its progress. Its last line is the result. */
  async task<Result>(label: string, path: string, onLine: (line: never) => void = () => {}): Promise<Result> {
    const bar = progressBar(label);
    const body = Readable.fromWeb((await this.request('POST', path)).body!);
    let last: { type: string; done: number; total: number; detail: string } | undefined;
    for await (const text of linesOf(body)) {
      if (text === '') continue;
      last = JSON.parse(text);
      if (last!.type === 'progress') bar.update(last!.done, last!.total);
      else bar.finish();
      if (last!.type === 'fault') onLine(last as never);
    }
    if (last?.type === 'verdict') return last as Result;
    throw new CommandError(
      `${label} did not finish: ${last?.type === 'error' ? last.detail : 'the connection was lost'}`,
    );
  }

  /** Every item of a list. */
  async all<T>(path: string): Promise<T[]> {
    const items: T[] = [];
    for (let cursor: string | null = ''; cursor !== null;) {
      const page: { data: T[]; next_cursor: string | null } = await this.get(
        `${path}?limit=1000${cursor && `&cursor=${cursor}`}`,
      );
      items.push(...page.data);
      cursor = page.next_cursor;
    }
    return items;
  }

  async sendEvents(events: EventDraft[]): Promise<Receipt> {
    return (await this.request('POST', '/api/v1/events', events.map(toJsonEvent), true)).json() as Promise<Receipt>;
  }

  /** Waits until all that was sent is queryable. False if that takes too long, as when no `ingest` runs. */
  async settled(patienceMs = 120_000): Promise<boolean> {
    for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await sleep(100)) {
      if ((await this.get<{ pending: number }>('/api/v1/status')).pending === 0) return true;
    }
    return false;
  }
}
