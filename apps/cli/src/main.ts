#!/usr/bin/env node
import { Command } from 'commander';
import { SetupError, VERSION } from '#lib/settings';
import { addDemoCommand } from './commands/demo.js';
import { addImportCommand } from './commands/import.js';
import { addKeysCommands } from './commands/keys.js';
import { addLedgerCommands } from './commands/ledger.js';
import { addRecordCommands } from './commands/records.js';
import { addServeCommands } from './commands/serve.js';
import { addStackCommand } from './commands/stack.js';
import { addVerifyCommand } from './commands/verify.js';
import { followNpm } from './follow-npm.js';
import { CommandError, plain } from './terminal.js';

const program = new Command('causelog')
  .description('Records what AI agents do, explains why they did it, and proves that the record is unaltered.')
  .version(VERSION)
  .addHelpText('after', '\nCommands that talk to a server read CAUSELOG_URL, CAUSELOG_API_KEY and CAUSELOG_PROJECT.');

addServeCommands(program);
addStackCommand(program);
addDemoCommand(program);
addImportCommand(program);
addVerifyCommand(program);
addRecordCommands(program);
addKeysCommands(program);
addLedgerCommands(program);

followNpm();
// A reader such as `head` has seen enough.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

try {
  await program.parseAsync();
} catch (error) {
  const isExpected = error instanceof SetupError || error instanceof CommandError;
  console.error(isExpected ? `causelog: ${error.message.split('\n').map(plain).join('\n')}` : error);
  process.exit(1);
}
