// Bodies are read only once the key has been checked, so a stranger cannot make us hold one.
import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import { BadRequestException, PayloadTooLargeException, UnsupportedMediaTypeException } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import type { z } from 'zod';
import { LIMITS } from '#lib/events';

const INFLATERS = new Map([
  ['gzip', promisify(unzip)],
  ['deflate', promisify(unzip)],
  ['br', promisify(brotliDecompress)],
]);
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** The body, decompressed. */
export async function readBody(request: FastifyRequest, limit: number = LIMITS.requestBytes): Promise<Buffer> {
  const tooLarge = (): Error =>
    new PayloadTooLargeException(`The request is larger than the limit of ${limit / 2 ** 20} MiB`);
  const encoding = request.headers['content-encoding']?.toLowerCase() ?? 'identity';
  const inflate = INFLATERS.get(encoding);
  if (!inflate && encoding !== 'identity')
    throw new UnsupportedMediaTypeException('Content-Encoding must be gzip, deflate or br');
  if (Number(request.headers['content-length']) > limit) throw tooLarge();

  const chunks: Buffer[] = [];
  let size = 0;
  // Destroying the stream would cut the connection before the refusal is sent.
  for await (const chunk of request.raw.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > limit) throw tooLarge();
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  if (!inflate) return body;
  return inflate(body, { maxOutputLength: limit }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ERR_BUFFER_TOO_LARGE'
      ? tooLarge()
      : new BadRequestException(`The body is not valid ${encoding}`);
  });
}

export async function readText(request: FastifyRequest, limit?: number): Promise<string> {
  const body = await readBody(request, limit);
  try {
    return utf8.decode(body);
  } catch {
    throw new BadRequestException('The body is not UTF-8');
  }
}

/** V8's message quotes the text around the fault, which may be secret. */
export function notJson(error: unknown): string {
  const position = / at position \d+/.exec((error as Error).message)?.[0] ?? '';
  return error instanceof RangeError ? 'nested too deeply' : `not valid JSON${position}`;
}

export function check<T>(shape: z.ZodType<T>, value: unknown): T {
  const result = shape.safeParse(value);
  if (result.success) return result.data;
  const issues = result.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${path.join('.')}: ${message}` : message,
  );
  throw new BadRequestException(issues.join('; '));
}

/** A small JSON body. An empty one counts as `{}`. */
export async function readJson<T>(request: FastifyRequest, shape: z.ZodType<T>): Promise<T> {
  const text = await readText(request, 2 ** 20);
  let value: unknown;
  try {
    value = JSON.parse(text || '{}');
  } catch (error) {
    throw new BadRequestException(`The body is ${notJson(error)}`);
  }
  return check(shape, value);
}
