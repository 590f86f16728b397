import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';

export function addStackCommand(program: Command): void {
  program
    .command('stack')
    .description('run the cluster mode without Docker: Kafka, a registry, TimescaleDB, Redis and the three apps')
    .action(async () => {
      const { readSettings, SetupError } = await import('#lib/settings');
      const { runStack } = await import('#lib/stack');
      const settings = readSettings();
      await runStack({
        cli: fileURLToPath(new URL('../main.js', import.meta.url)),
        dataDir: settings.data_dir,
        host: settings.host,
        port: settings.port,
        registryUrl: settings.registry_url,
        log: (line) => console.log(`[stack] ${line}`),
      }).catch((cause: Error) => {
        throw new SetupError(cause.message, { cause });
      });
    });
}
