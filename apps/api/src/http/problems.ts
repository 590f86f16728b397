import { STATUS_CODES } from 'node:http';
import { Catch, HttpException, Logger } from '@nestjs/common';
import type { ArgumentsHost, ExceptionFilter } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { InvalidEvent } from '#lib/events';
import { NotVerified } from '#lib/ledger';
import { BadQuery, NotFound } from '#lib/queries';
import { ChannelUnavailable } from '#lib/recorder';
import { InvalidRule, redactText } from '#lib/redaction';
import { isUnavailable } from '#lib/store';

export const problemShape = z.object({ type: z.string(), title: z.string(), status: z.number(), detail: z.string() });
export type Problem = z.infer<typeof problemShape>;

const STATUS_BY_CLASS: [new (...args: never[]) => Error, number][] = [
  [BadQuery, 400],
  [InvalidEvent, 400],
  [InvalidRule, 400],
  [NotFound, 404],
  [NotVerified, 409],
  [ChannelUnavailable, 503],
];

function explain(error: unknown): [number, string] {
  const { message, stack, statusCode } = error as Error & { statusCode?: number };
  if (error instanceof HttpException) return [error.getStatus(), message];
  const status = STATUS_BY_CLASS.find(([type]) => error instanceof type)?.[1] ?? statusCode;
  if (status !== undefined) return [status, message];
  if (isUnavailable(error)) return [503, 'The database is unavailable; try again'];
  new Logger('API').error(redactText(stack ?? String(error)));
  return [500, 'The server failed; its log has the cause'];
}

export function problemOf(error: unknown): Problem {
  const [status, detail] = explain(error);
  return { type: 'about:blank', title: STATUS_CODES[status]!, status, detail };
}

/** Sets the status, and the headers that tell a client what to do next. */
export function refuse(reply: FastifyReply, { status }: Problem): FastifyReply {
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  if (status === 503) reply.header('retry-after', '1');
  return reply.status(status);
}

export function sendProblem(reply: FastifyReply, error: unknown): void {
  const problem = problemOf(error);
  refuse(reply, problem).type('application/problem+json').send(JSON.stringify(problem));
}

/** Every error leaves as an RFC 9457 problem document. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  catch(error: unknown, host: ArgumentsHost): void {
    sendProblem(host.switchToHttp().getResponse(), error);
  }
}
