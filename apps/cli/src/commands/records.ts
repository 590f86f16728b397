import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Option } from 'commander';
import type { Command } from 'commander';
import { ApiClient } from '../api-client.js';
import { CommandError, plain } from '../terminal.js';

interface ExportOptions {
  format: string;
  from?: string;
  to?: string;
}

async function exportRecords(session: string | undefined, { format, from, to }: ExportOptions): Promise<void> {
  if (session === undefined ? !from || !to : from || to)
    throw new CommandError('Name a session, or give both --from and --to');
  const path =
    session === undefined
      ? `export?${new URLSearchParams({ format, from: from!, to: to! })}`
      : `sessions/${encodeURIComponent(session)}/export?format=${format}`;
  const { body } = await ApiClient.fromEnv().request('GET', `/api/v1/${path}`);
  const text = Readable.fromWeb(body!).setEncoding('utf8');
  // JSON escapes most control characters, but not those that a terminal obeys from U+0080 on.
  const shown = process.stdout.isTTY ? text.map((chunk: string) => chunk.split('\n').map(plain).join('\n')) : text;
  await pipeline(shown, process.stdout, { end: false }).catch(() => {
    throw new CommandError(
      'The export broke off, and what was written is not whole. `causelog verify` shows whether the trail is sound.',
    );
  });
}

async function erase(session_id: string | undefined, options: { attribute?: string; reason?: string }): Promise<void> {
  const [, key, value] = /^([^=]+)=(.*)$/s.exec(options.attribute ?? '') ?? [];
  if ((session_id === undefined) === (key === undefined))
    throw new CommandError('Name a session, or give --attribute KEY=VALUE');
  const body = { session_id, attribute: key && { key, value }, reason: options.reason };
  const { erased } = await ApiClient.fromEnv().call<{ erased: string[] }>('POST', '/api/v1/erasures', body);
  for (const id of erased) console.log(plain(id));
  console.error(
    erased.length > 0
      ? `Sessions whose text is erased: ${erased.length}.`
      : 'No session has that value, so nothing was erased.',
  );
}

export function addRecordCommands(program: Command): void {
  program
    .command('export')
    .description('write a session, or all that started in a period, to standard output')
    .argument('[session]')
    .addOption(new Option('--format <format>', 'a bundle carries proofs').choices(['jsonl', 'bundle']).default('jsonl'))
    .option('--from <time>', 'RFC 3339, such as 2027-01-01T00:00:00Z')
    .option('--to <time>')
    .action(exportRecords);

  program
    .command('erase')
    .description("remove sessions' text for good; their proofs and figures stay")
    .argument('[session]')
    .option('--attribute <key=value>', 'every session in which an event has this attribute')
    .option('--reason <text>', 'kept in the ledger for ever, so name no person')
    .action(erase);

  program
    .command('rebuild')
    .description('remake the graphs and metrics from the events; recording waits meanwhile')
    .action(async () => {
      await ApiClient.fromEnv().task('Rebuilding', '/api/v1/ledger/rebuild');
      console.log('Rebuilt the graphs and metrics from the events.');
    });
}
