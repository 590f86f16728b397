import { applyDecorators, createParamDecorator, HttpCode, Query } from '@nestjs/common';
import type { ExecutionContext } from '@nestjs/common';
import { ApiBearerAuth, ApiBody, ApiExtension, ApiHeader, ApiOperation, ApiResponse } from '@nestjs/swagger';
import { z } from 'zod';
import { check } from './body.js';
import { callers, Needs, PROJECT_HEADER } from './key.guard.js';
import type { Access } from './key.guard.js';
import { problemShape } from './problems.js';

export interface RouteOptions {
  summary: string;
  access: Access;
  body?: z.ZodType;
  /** A JSON answer's shape, or the media type of any other. */
  answer: z.ZodType | string;
  status?: number;
}

const jsonSchema = (shape: z.ZodType, io: 'input' | 'output'): object =>
  z.toJSONSchema(shape, { target: 'openapi-3.0', io });

/** Declares who may call a route and what it answers, for the guard and the OpenAPI document alike. */
export function Route({ summary, access, body, answer, status = 200 }: RouteOptions): MethodDecorator {
  const content =
    typeof answer === 'string'
      ? { [answer]: { schema: { type: 'string' } } }
      : { 'application/json': { schema: jsonSchema(answer, 'output') } };
  const problem = { 'application/problem+json': { schema: jsonSchema(problemShape, 'output') } };
  const keyed = [
    ApiBearerAuth(),
    ApiHeader({ name: PROJECT_HEADER, required: false, description: 'The project, for a key of all projects' }),
  ];
  return applyDecorators(
    Needs(access),
    HttpCode(status),
    ApiOperation({ summary }),
    ApiExtension('x-access', access),
    ApiResponse({ status, description: summary, content }),
    ApiResponse({ status: 'default', description: 'A problem document', content: problem }),
    ...(access === 'anyone' ? [] : keyed),
    ...(body ? [ApiBody({ schema: jsonSchema(body, 'input') })] : []),
  );
}

/** The `Caller` that the guard admitted. */
export const From = createParamDecorator((_data: unknown, context: ExecutionContext) =>
  callers.get(context.switchToHttp().getRequest()),
);

/** The query string, checked. A misspelt filter is refused, because ignoring it would give a wrong answer. */
export function Asking(shape: z.ZodObject): ParameterDecorator {
  const strict = shape.extend({ project: z.string().optional() }).strict();
  return Query({ schema: shape, pipes: [{ transform: (value: unknown) => check(strict, value) }] });
}

export const MAX_PAGE = 10_000;

export function paged(limit = 100): z.ZodObject<{ limit: z.ZodType<number>; cursor: z.ZodOptional<z.ZodString> }> {
  return z.object({
    limit: z.coerce.number().int().min(1).max(MAX_PAGE).default(limit),
    cursor: z.string().optional().describe('The next_cursor of the page before'),
  });
}
