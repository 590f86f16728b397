import { Option } from 'commander';
import type { Command } from 'commander';
import { ApiClient } from '../api-client.js';
import { plain } from '../terminal.js';

interface Key {
  id: string;
  name: string;
  role: string;
  revoked_at: string | null;
}

export function addKeysCommands(program: Command): void {
  const keys = program.command('keys').description("manage a project's API keys");
  keys
    .command('list', { isDefault: true })
    .description('list them, without their secrets')
    .action(async () => {
      for (const { id, role, name, revoked_at } of await ApiClient.fromEnv().all<Key>('/api/v1/keys')) {
        console.log(plain(`${id}  ${(revoked_at ? 'revoked' : role).padEnd(7)}  ${name}`));
      }
    });
  keys
    .command('create')
    .description('make one, and print it this once')
    .argument('<name>')
    .addOption(new Option('--role <role>').choices(['ingest', 'read', 'admin']).makeOptionMandatory())
    .option('--rate-limit <requests>', 'requests a minute', (text) => (/^\d+$/.test(text) ? Number(text) : text))
    .action(async (name: string, { role, rateLimit }: { role: string; rateLimit?: unknown }) => {
      const { key } = await ApiClient.fromEnv().call<{ key: string }>('POST', '/api/v1/keys', {
        name,
        role,
        rate_limit: rateLimit,
      });
      console.log(key);
    });
  keys
    .command('revoke')
    .description('end one, at once')
    .argument('<id>')
    .action(
      async (id: string) => void (await ApiClient.fromEnv().call('DELETE', `/api/v1/keys/${encodeURIComponent(id)}`)),
    );

  const projects = program
    .command('projects')
    .description('manage projects; CAUSELOG_PROJECT picks one for the other commands');
  projects.command('list', { isDefault: true }).action(async () => {
    for (const { name } of await ApiClient.fromEnv().all<{ name: string }>('/api/v1/projects'))
      console.log(plain(name));
  });
  projects
    .command('create')
    .argument('<name>')
    .action(async (name: string) => void (await ApiClient.fromEnv().call('POST', '/api/v1/projects', { name })));
}
