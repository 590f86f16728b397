import { stat } from 'node:fs/promises';
import { readSource } from '#lib/formats';
import type { Item } from '#lib/formats';
import { ApiClient } from '../api-client.js';
import { CommandError, plain, progressBar } from '../terminal.js';
import { Printer, Server } from './destinations.js';
import type { Destination, Receipts } from './destinations.js';
import { EarlierImports } from './earlier-imports.js';
import { FileReport } from './report.js';
import { bytesOf } from './source.js';

export interface ImportOptions {
  format?: string;
  timezone?: string;
  dryRun?: boolean;
  json?: boolean;
}

const EXIT = { done: 0, failed: 1, partly: 2 };
/** A busy cluster may never have nothing pending, so the wait for it is short. */
const SETTLE_MS = 10_000;

async function take(item: Item, report: FileReport, destination: Destination, earlier?: EarlierImports): Promise<void> {
  if (item.kind === 'format') report.format = item.format;
  else if (item.kind === 'notice') report.notice(item.line, item.message);
  else if (item.kind === 'problem') report[item.fatal ? 'failure' : 'problem'](item.line, item.message);
  else if (item.kind === 'event') await destination.add(item);
  else {
    const { sessionId, missing } = (await earlier?.place(item.events)) ?? { missing: item.events };
    for (const { event } of item.events.slice(0, item.events.length - missing.length)) {
      report.count({ ...event, session_id: sessionId! });
    }
    for (const placed of missing) await destination.add(placed);
  }
}

/** Throws `CommandError` if the server fails. A file that fails is only reported. */
async function importFile(
  file: string,
  options: ImportOptions,
  api: ApiClient | undefined,
  reports: FileReport[],
  taken: Set<string>,
): Promise<void> {
  const name = file === '-' ? '(standard input)' : file;
  const size = file === '-' ? null : ((await stat(file).catch(() => null))?.size ?? null);
  const bar = progressBar(size ? name : `bytes of ${name}`, size);
  const report = new FileReport(name, (text) => {
    bar.finish();
    console.error(text);
  });
  reports.push(report);
  const receipts: Receipts = ({ line, event }, refusal) =>
    refusal === undefined ? report.count(event) : report.problem(line, `the server refused an event: ${refusal}`);
  const destination = api ? new Server(api, receipts) : new Printer(receipts);
  const earlier = api && new EarlierImports(api, taken);
  let read = 0;
  const bytes = bytesOf(file, (length) => {
    read += length;
    if (api || !process.stdout.isTTY) bar.update(read);
  });
  try {
    try {
      for await (const items of readSource(bytes, { format: options.format, timeZone: options.timezone })) {
        for (const item of items) await take(item, report, destination, earlier);
      }
    } catch (error) {
      const { code, errno, message } = error as NodeJS.ErrnoException;
      if (errno === undefined) throw error;
      report.failure(null, `cannot be ${code?.startsWith('Z_') ? 'unzipped' : 'read'}: ${message}`);
    }
    await destination.finish();
    if (report.events === 0 && report.complete) report.failure(null, 'nothing in it could be imported');
  } catch (error) {
    if (error instanceof CommandError) report.failure(null, error.message);
    throw error;
  } finally {
    bar.finish();
  }
}

/** Returns the exit code. */
export async function importFiles(files: string[], options: ImportOptions): Promise<number> {
  const api = options.dryRun ? undefined : ApiClient.fromEnv();
  const reports: FileReport[] = [];
  const taken = new Set<string>();
  const print = options.dryRun ? console.error : console.log;
  try {
    for (const file of files) await importFile(file, options, api, reports, taken);
    if (api && reports.some(({ events }) => events > 0)) await api.settled(SETTLE_MS).catch(() => false);
  } catch (error) {
    if (!(error instanceof CommandError)) throw error;
    for (const file of files.slice(reports.length)) {
      reports.push(new FileReport(file, console.error));
      reports.at(-1)!.failure(null, 'not tried');
    }
  }
  if (options.json) print(plain(JSON.stringify({ files: reports })));
  else for (const report of reports) print(report.summary());
  if (reports.some(({ complete }) => !complete)) return EXIT.failed;
  return reports.some(({ problems }) => problems.length > 0) ? EXIT.partly : EXIT.done;
}
