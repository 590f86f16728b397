import type { Command } from 'commander';
import type { VerifyOptions } from '../verify.js';

export function addVerifyCommand(program: Command): void {
  program
    .command('verify')
    .description("check a server's trail, or a bundle with no server at all")
    .argument('[bundle]', 'an exported bundle, or - for standard input')
    .option('--key <key>', "the log's verifier key, or a file of such keys; a bundle needs it")
    .option('--checkpoint <file>', 'also hold the log to this checkpoint, which you kept yourself')
    .option('--deep', 'also check graphs and metrics against the events')
    .option('--json', 'print each fault, then the verdict, as a line of JSON')
    .addHelpText(
      'after',
      `
Exits with 1 if there is a fault, or if the check could not be finished.

Examples:
  causelog verify --deep
  causelog verify --checkpoint last-month.txt
  causelog verify run.bundle.jsonl --key "$(cat log.key)"`,
    )
    .action(async (bundle: string | undefined, options: VerifyOptions) => {
      const { verify } = await import('../verify.js');
      process.exitCode = (await verify(bundle, options)) ? 0 : 1;
    });
}
