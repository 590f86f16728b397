import { existsSync } from 'node:fs';
import { open, readFile } from 'node:fs/promises';
import { BundleCheck } from '#lib/bundle';
import { NotVerified, openNote, parseCheckpoint, parseVerifier, verifyConsistency } from '#lib/ledger';
import type { Checkpoint, Verifier } from '#lib/ledger';
import type { Fault, Verdict } from '#lib/verify';
import { ApiClient } from './api-client.js';
import { linesOf } from './lines.js';
import { CommandError, plain, progressBar } from './terminal.js';

export interface VerifyOptions {
  key?: string;
  checkpoint?: string;
  deep?: boolean;
  json?: boolean;
}

interface Outcome {
  checkpoint: Checkpoint | null;
  /** All faults, those past the server's limit for telling included. */
  faults: number;
  facts: object;
  words: string;
}

type Show = (fault: Fault) => void;

const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** Turns a failure to read what the user named into a message that says which. */
async function reading<T>(what: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw new CommandError(`${what}: ${(error as Error).message}`);
  }
}

/** An editor or a shell may have changed a note's line ends. */
async function readLines(path: string): Promise<string[]> {
  return new TextDecoder()
    .decode(await readFile(path))
    .trim()
    .split(/\r?\n/)
    .map((line) => line.trimEnd());
}

async function readKeys(given: string): Promise<Verifier[]> {
  return (existsSync(given) ? await readLines(given) : given.trim().split(/\s+/)).map(parseVerifier);
}

function openCheckpoint(note: string, keys: Verifier[] | undefined): Checkpoint {
  return parseCheckpoint(keys ? openNote(note, keys) : note);
}

async function verifyBundle(path: string, keys: Verifier[], show: Show): Promise<Outcome> {
  const file = path === '-' ? null : await reading(path, () => open(path));
  const bar = progressBar('Verifying', file && (await file.stat()).size);
  const check = new BundleCheck(keys);
  let [number, read] = [0, 0];
  try {
    for await (const line of linesOf(file?.createReadStream() ?? process.stdin)) {
      number++;
      bar.update((read += line.length + 1));
      if (line.trim() !== '') check.read(line.trim());
    }
    const { checkpoint, ...facts } = check.finish();
    const erased = facts.erased > 0 ? `, ${facts.erased} of them erased` : '';
    const words = `${counted(facts.events, 'event')} in ${counted(facts.sessions, 'session')}${erased}; the bundle is whole (${facts.scope}).`;
    return { checkpoint, faults: 0, facts, words };
  } catch (error) {
    if (!(error instanceof NotVerified)) throw new CommandError(`${path}: ${(error as Error).message}`);
    bar.finish();
    show({ kind: 'changed', message: `Line ${number}: ${error.message}` });
    return { checkpoint: null, faults: 1, facts: {}, words: '' };
  } finally {
    bar.finish();
  }
}

async function verifyServer(deep: boolean, keys: Verifier[] | undefined, show: Show): Promise<Outcome> {
  const {
    faults,
    events,
    unsealed,
    checkpoint: note,
  } = await ApiClient.fromEnv().task<Verdict>('Verifying', `/api/v1/ledger/verify?deep=${deep}`, show);
  const words = `${counted(events, 'event')} checked${deep ? ', with their graphs and metrics' : ''}; ${unsealed} await a checkpoint.`;
  const outcome = { checkpoint: null, faults, facts: { events, unsealed }, words };
  try {
    return { ...outcome, checkpoint: note === null ? null : openCheckpoint(note, keys) };
  } catch (error) {
    show({ kind: 'checkpoint', message: `The server's checkpoint does not hold: ${(error as Error).message}` });
    return { ...outcome, faults: faults + 1 };
  }
}

/** Why the two cannot be of one history, if they cannot. The server's proof is checked here, not taken on trust. */
async function compare(own: Checkpoint, found: Checkpoint, mayBeOlder: boolean): Promise<string | null> {
  const { size } = found;
  const isOurs = own.origin === found.origin;
  const origins = isOurs
    ? ''
    : ` Yours is of ${own.origin}, and this is ${found.origin}: another project, or a restarted ledger.`;
  if (own.size > size && !mayBeOlder)
    return `Your checkpoint covers ${own.size} segments, but the log has ${size}: its tail is gone.${origins}`;
  const [older, newer] = own.size <= size ? [own, found] : [found, own];
  const path = `/api/v1/ledger/consistency?from=${older.size}&to=${newer.size}`;
  const { proof } =
    older.size === newer.size ? { proof: [] } : await ApiClient.fromEnv().get<{ proof: string[] }>(path);
  const hashes = proof.map((hash) => Buffer.from(hash, 'base64'));
  if (verifyConsistency(older.size, newer.size, hashes, older.root, newer.root)) return null;
  return `The log's first ${older.size} segments are not those that your checkpoint covers: its history has been rewritten.${origins}`;
}

function describe({ kind, message, session_id, event_id, number, step_id, segment_id }: Fault): string {
  const places = Object.entries({ session: session_id, event: event_id, number, step: step_id, segment: segment_id });
  const known = places.filter(([, value]) => value !== undefined).map(([name, value]) => `${name} ${value}`);
  return plain(`${kind}: ${message}${known.length > 0 ? ` (${known.join(', ')})` : ''}`);
}

export async function verify(bundle: string | undefined, options: VerifyOptions): Promise<boolean> {
  const { key, checkpoint: ownFile, deep = false, json } = options;
  if (bundle !== undefined && key === undefined) {
    throw new CommandError('A bundle needs --key. Get it from /api/v1/ledger/key, by a way that you trust.');
  }
  if (bundle !== undefined && deep)
    throw new CommandError('--deep checks a server; a bundle holds no graphs or metrics');
  const keys = key === undefined ? undefined : await reading('--key', () => readKeys(key));
  const own =
    ownFile !== undefined &&
    (await reading(`--checkpoint ${ownFile}`, async () =>
      parseCheckpoint(`${(await readLines(ownFile)).join('\n')}\n`),
    ));

  let shown = 0;
  const show: Show = (fault) => {
    shown++;
    console.log(json ? JSON.stringify({ type: 'fault', ...fault }) : describe(fault));
  };
  const outcome = await (bundle === undefined ? verifyServer(deep, keys, show) : verifyBundle(bundle, keys!, show));
  const { checkpoint, facts, words } = outcome;
  const unchecked = outcome.faults === 0 && 'The log has no checkpoint at all, though you hold one';
  const mismatch = own && (checkpoint ? await compare(own, checkpoint, bundle !== undefined) : unchecked);
  if (mismatch) show({ kind: 'checkpoint', message: mismatch });
  const faults = outcome.faults + (mismatch ? 1 : 0);

  const signed = checkpoint && {
    origin: checkpoint.origin,
    size: checkpoint.size,
    root: checkpoint.root.toString('base64'),
  };
  if (json) console.log(JSON.stringify({ type: 'verdict', ok: faults === 0, faults, ...facts, checkpoint: signed }));
  else if (faults > 0)
    console.log(
      `NOT VERIFIED: ${counted(faults, 'fault')}${shown < faults ? `, of which ${shown} are shown` : ''}. ${words}`,
    );
  else
    console.log(
      plain(
        `Verified. ${words}${signed ? ` Checkpoint: ${signed.origin}, size ${signed.size}${own ? ', which agrees with yours' : ''}.` : ''}`,
      ),
    );
  return faults === 0;
}
