import type { Settings } from '../settings.js';

export interface Refusal {
  index: number;
  reason: string;
}

/** Resolves once the lines are durable, to those that never will be. Throws if they should be sent again. */
export type Transport = (lines: string[]) => Promise<Refusal[]>;

export const TIMEOUT_MS = 30_000;

class HttpError extends Error {
  constructor(
    readonly status: number,
    url: string,
  ) {
    super(`${url} answered ${status}${status === 401 || status === 403 ? '; check CAUSELOG_API_KEY' : ''}`);
  }
}

export async function requestJson<T>(url: string, apiKey: string, post?: { type: string; body: string }): Promise<T> {
  const response = await fetch(url, {
    method: post ? 'POST' : 'GET',
    headers: { ...(apiKey && { authorization: `Bearer ${apiKey}` }), ...(post && { 'content-type': post.type }) },
    ...(post && { body: post.body }),
    redirect: 'error',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const text = await response.text();
  if (!response.ok) throw new HttpError(response.status, url);
  return JSON.parse(text) as T;
}

export function httpTransport({ url, apiKey }: Settings): Transport {
  return async function send(lines): Promise<Refusal[]> {
    try {
      const post = { type: 'application/x-ndjson', body: lines.join('\n') };
      const { rejected } = await requestJson<{ rejected?: Refusal[] }>(`${url}/api/v1/events`, apiKey, post);
      if (!Array.isArray(rejected)) throw new Error(`${url} does not answer as Causelog does`);
      return rejected;
    } catch (error) {
      if (!(error instanceof HttpError) || error.status !== 413) throw error;
      if (lines.length === 1) return [{ index: 0, reason: 'it is too large' }];
      // A proxy on the way may take less than the server does.
      const half = lines.length >> 1;
      const [first, second] = [await send(lines.slice(0, half)), await send(lines.slice(half))];
      return [...first, ...second.map(({ index, reason }) => ({ index: index + half, reason }))];
    }
  };
}
