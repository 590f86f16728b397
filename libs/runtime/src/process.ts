import { createServer } from 'node:http';
import { ConsoleLogger, Logger } from '@nestjs/common';
import type { INestApplicationContext, LoggerService, NestApplicationOptions } from '@nestjs/common';
import type { Settings } from '#lib/settings';
import { Database } from '#lib/store';

const DRAIN_MS = 20_000;

const logger: LoggerService = new ConsoleLogger({
  prefix: 'causelog',
  logLevels: ['warn', 'error', 'fatal'],
  colors: process.stdout.isTTY ?? false,
});
Logger.overrideLogger(logger);

/** Failures to start are thrown, so that the command can show them. */
export const NEST_OPTIONS: NestApplicationOptions = { logger, abortOnError: false };

export function closeOnSignals(app: INestApplicationContext): void {
  let isClosing = false;
  const close = (): void => {
    // Both the terminal and npm pass on a Ctrl-C.
    if (isClosing) return;
    isClosing = true;
    setTimeout(() => process.exit(1), DRAIN_MS);
    void app.close().finally(() => process.exit(0));
  };
  process.on('SIGINT', close).on('SIGTERM', close);
}

/** `/healthz` and `/readyz` for a process that has no API. */
export function serveHealth(
  app: INestApplicationContext,
  { health_port, host }: Settings,
  isReady: () => boolean,
): void {
  if (health_port === undefined) return;
  const database = app.get(Database);
  const statusOf = async (path: string | undefined): Promise<number> => {
    if (path !== '/readyz') return path === '/healthz' ? 200 : 404;
    return isReady() && (await database.query('SELECT 1').catch(() => null)) ? 200 : 503;
  };
  createServer(async (request, response) => response.writeHead(await statusOf(request.url)).end()).listen(
    health_port,
    host,
  );
}
