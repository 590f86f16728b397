import type { Fields } from './fields.js';

/** Names a failure in the words that the server groups by. */
export function failure(name: string, message: string, httpStatus?: unknown): Fields {
  let type = name;
  if (httpStatus === 429 || /rate_?limit/i.test(name)) type = 'rate_limit';
  else if (httpStatus === 408 || httpStatus === 504 || /timeout/i.test(name)) type = 'timeout';
  else if (/context[ _](length|window|limit)|prompt is too long/i.test(`${name} ${message}`)) type = 'context_overflow';
  return { status: 'error', error_type: type, error_message: message || name };
}

/** The fields that end a step which threw this. */
export function outcomeOf(thrown: unknown): Fields {
  try {
    if (!(thrown instanceof Error))
      return failure('Error', typeof thrown === 'string' ? thrown : JSON.stringify(thrown));
    // Many libraries subclass Error without giving it a name.
    const name = thrown.name === 'Error' ? thrown.constructor.name : thrown.name;
    if (name.endsWith('AbortError')) return { status: 'cancelled' };
    const cause = thrown.cause instanceof Error ? `: ${thrown.cause.message}` : '';
    return failure(name, thrown.message + cause, (thrown as { status?: unknown }).status);
  } catch {
    return { status: 'error' };
  }
}
