import { Channel } from './channel.js';
import type { Context, Fields } from './fields.js';
import { readSettings } from './settings.js';
import type { Settings } from './settings.js';
import { warn } from './warn.js';

const SHORTEST_SECRET = 4;

const given: Partial<Settings> = {};
const secrets = new Set<string>();
/** Opened at the first event, since agents load their .env files after their imports. Null if there is to be none. */
let channel: Channel | null | undefined;

function open(): Channel | null {
  try {
    const settings = readSettings(given);
    if (settings.disabled) return null;
    const opened = new Channel(settings);
    if (settings.apiKey.length >= 16) opened.addSecret(settings.apiKey);
    for (const secret of secrets) opened.addSecret(secret);
    return opened;
  } catch (error) {
    warn('could not start, so nothing is recorded', error);
    return null;
  }
}

export function record(type: string, where: Context, stepId: string | null, fields: Fields | undefined): void {
  if (channel === undefined) channel = open();
  channel?.record(type, where, stepId, fields);
}

/** Overrides the environment's settings. Call it before the first event. */
export function configure(settings: Partial<Settings>): void {
  if (channel !== undefined) warn('configure() came after the first event, and is ignored');
  else Object.assign(given, settings);
}

/** Redacts this value from all that this thread records from now on. */
export function addSecret(value: string | null | undefined): void {
  const secret = String(value ?? '').trim();
  if (secret === '' || secrets.has(secret)) return;
  if (secret.length < SHORTEST_SECRET) return warn(`a secret shorter than ${SHORTEST_SECRET} characters is ignored`);
  secrets.add(secret);
  channel?.addSecret(secret);
}

/** Resolves to true once all that is waiting has been delivered, or to false if that fails or takes too long. */
export async function flush(timeoutMs = 10_000): Promise<boolean> {
  return channel ? channel.flush(timeoutMs) : true;
}
