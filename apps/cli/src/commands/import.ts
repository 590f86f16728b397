import type { Command } from 'commander';
import type { ImportOptions } from '../import/import-files.js';

const HELP = `
Formats: causelog, otlp, messages, audit-json, bracketed, react, babyagi,
autogen-console, agentchat-console, autogen-log.

The server is CAUSELOG_URL, and the key CAUSELOG_API_KEY. Importing twice changes nothing.
Exit code: 0 if all was imported, 2 if some lines were left out, 1 if a file or the server failed.`;

export function addImportCommand(program: Command): void {
  program
    .command('import')
    .description("Import agents' logs")
    .argument('[files...]', 'logs, plain or gzipped; - or none for standard input')
    .option('--format <name>', 'the format, if it is not to be recognised')
    .option('--timezone <zone>', 'where times without an offset were taken, such as Europe/Berlin or UTC')
    .option('--dry-run', 'print the events as JSON Lines, and send nothing')
    .option('--json', 'print the summary as JSON')
    .addHelpText('after', HELP)
    .action(async (files: string[], options: ImportOptions, command: Command) => {
      if (files.length === 0 && process.stdin.isTTY) command.error('error: name a file, or pipe a log in');
      const { FORMAT_NAMES, isTimeZone } = await import('#lib/formats');
      if (options.format !== undefined && !FORMAT_NAMES.includes(options.format)) {
        command.error(`error: --format must be one of ${FORMAT_NAMES.join(', ')}`);
      }
      if (options.timezone !== undefined && !isTimeZone(options.timezone)) {
        command.error('error: --timezone must be a zone such as Europe/Berlin, UTC or UTC+5:30');
      }
      const { importFiles } = await import('../import/import-files.js');
      process.exitCode = await importFiles(files.length > 0 ? files : ['-'], options);
    });
}
