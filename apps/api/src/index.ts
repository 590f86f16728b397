import type { AddressInfo } from 'node:net';
import type { DynamicModule, INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { LIMITS, stringifyJson } from '#lib/events';
import { closeOnSignals, CoreModule, NEST_OPTIONS } from '#lib/runtime';
import type { Mode } from '#lib/runtime';
import { SetupError, VERSION } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { ApiModule } from './api.module.js';
import { sendProblem } from './http/problems.js';
import { prepareFirstUse, welcome } from './welcome.js';

function httpAdapter(): FastifyAdapter {
  const adapter = new FastifyAdapter({
    // Each byte of an id may be percent-encoded.
    routerOptions: { maxParamLength: 3 * LIMITS.idBytes },
    frameworkErrors: (error: Error, _request: unknown, reply: FastifyReply) => sendProblem(reply, error),
  });
  const server = adapter.getInstance();
  server.removeAllContentTypeParsers();
  server.addContentTypeParser('*', (_request, _stream, done) => done(null));
  server.setReplySerializer(stringifyJson);
  server.addHook('onRequest', async (_request, reply) => void reply.header('x-content-type-options', 'nosniff'));
  return adapter;
}

function serveReference(app: NestFastifyApplication): void {
  const info = new DocumentBuilder()
    .setTitle('Causelog')
    .setDescription('Records what AI agents do, explains why they did it, and proves that the record is unaltered.')
    .setVersion(VERSION)
    .addBearerAuth({ type: 'http', scheme: 'bearer', bearerFormat: 'clg_…' })
    .build();
  SwaggerModule.setup('docs', app, () => SwaggerModule.createDocument(app, info), {
    jsonDocumentUrl: 'openapi.json',
    raw: ['json'],
    customSiteTitle: 'Causelog API',
    swaggerOptions: { validatorUrl: null },
  });
}

/** Serves the API. The embedded mode passes its jobs in `beside`. */
export async function startApi(
  settings: Settings,
  mode: Mode,
  beside: DynamicModule[] = [],
): Promise<INestApplicationContext> {
  const root = { module: ApiModule, imports: [await CoreModule.open(settings, mode), ...beside] };
  const app = await NestFactory.create<NestFastifyApplication>(root, httpAdapter(), {
    ...NEST_OPTIONS,
    bodyParser: false,
  });
  closeOnSignals(app);
  serveReference(app);
  const key = await prepareFirstUse(app, settings);
  await app.listen(settings.port, settings.host).catch(async (error: Error) => {
    await app.close();
    throw new SetupError(`Cannot listen; check CAUSELOG_HOST and CAUSELOG_PORT. ${error.message}`);
  });
  const { address, port } = app.getHttpServer().address() as AddressInfo;
  const host = ['0.0.0.0', '::'].includes(address) ? '127.0.0.1' : address.includes(':') ? `[${address}]` : address;
  console.log(welcome(`http://${host}:${port}`, key));
  return app;
}
