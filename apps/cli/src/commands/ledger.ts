import type { Command } from 'commander';
import { ApiClient } from '../api-client.js';
import { plain } from '../terminal.js';

const printing = (method: string, route: string) => async (): Promise<void> => {
  const text = await (await ApiClient.fromEnv().request(method, `/api/v1/ledger/${route}`)).text();
  console.log(text.trimEnd().split('\n').map(plain).join('\n'));
};

export function addLedgerCommands(program: Command): void {
  const ledger = program.command('ledger').description('checkpoints and the keys that sign them');
  ledger
    .command('checkpoint')
    .description('print the latest checkpoint, to keep elsewhere')
    .action(printing('GET', 'checkpoint'));
  ledger.command('key').description("print the log's verifier keys, oldest first").action(printing('GET', 'keys'));
  ledger
    .command('rotate')
    .description('sign with a new key from now on, and print it')
    .action(printing('POST', 'rotate'));
  ledger
    .command('restart')
    .description("go on after a lost key or a restored backup; run it with the server's own settings")
    .requiredOption('--reason <text>', 'kept in the ledger')
    .action(async ({ reason }: { reason: string }) => (await import('../restart-ledger.js')).restartLedger(reason));
}
