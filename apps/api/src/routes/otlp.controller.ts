import {
  applyDecorators,
  BadRequestException,
  Catch,
  Controller,
  PayloadTooLargeException,
  Post,
  Req,
  Res,
  UnsupportedMediaTypeException,
  UseFilters,
} from '@nestjs/common';
import type { ArgumentsHost, ExceptionFilter } from '@nestjs/common';
import { ApiConsumes, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { parseJson } from '#lib/events';
import * as otlp from '#lib/otlp';
import { notJson, readBody, readText } from '../http/body.js';
import type { Caller } from '../http/key.guard.js';
import { problemOf, refuse } from '../http/problems.js';
import { From, Route } from '../http/route.js';
import { Intake } from '../intake.service.js';

const TYPES = [otlp.PROTOBUF, otlp.JSON_TYPE] as const;

function typeOf(request: FastifyRequest): otlp.OtlpType | undefined {
  const given = request.headers['content-type']?.split(';')[0]!.trim().toLowerCase();
  return TYPES.find((type) => type === given);
}

async function readJsonRequest(request: FastifyRequest): Promise<unknown> {
  const text = await readText(request);
  try {
    return parseJson(text || '{}');
  } catch (error) {
    throw new BadRequestException(`The body is ${notJson(error)}`);
  }
}

function asHttpError(error: unknown): unknown {
  if (error instanceof otlp.InvalidOtlp) return new BadRequestException(`The body cannot be read: ${error.message}`);
  return error instanceof otlp.OtlpTooLarge ? new PayloadTooLargeException(error.message) : error;
}

/** OTLP's errors are a `google.rpc.Status`, in the type received. */
@Catch()
class StatusFilter implements ExceptionFilter {
  catch(error: unknown, host: ArgumentsHost): void {
    const http = host.switchToHttp();
    const type = typeOf(http.getRequest()) ?? otlp.JSON_TYPE;
    const problem = problemOf(asHttpError(error));
    refuse(http.getResponse(), problem)
      .type(type)
      .send(otlp.statusResponse(type, problem.status, problem.detail));
  }
}

function inBothTypes(status: 200 | 'default', description: string, shape: z.ZodType): MethodDecorator {
  const content = {
    [otlp.JSON_TYPE]: { schema: z.toJSONSchema(shape, { target: 'openapi-3.0' }) as object },
    [otlp.PROTOBUF]: { schema: { type: 'string', format: 'binary' } },
  };
  return ApiResponse({ status, description, content });
}

function Export(records: string, listKey: string, countKey: string): MethodDecorator {
  const partialSuccess = z.object({ [countKey]: z.string(), errorMessage: z.string() }).optional();
  const answer = z.object({ partialSuccess });
  return applyDecorators(
    ApiConsumes(...TYPES),
    Route({
      summary: `Record OpenTelemetry ${records} (OTLP/HTTP). Answers once they are durable`,
      access: ['ingest'],
      body: z.object({ [listKey]: z.array(z.looseObject({})).optional() }),
      answer,
    }),
    inBothTypes(200, 'Empty, unless some records can never be stored', answer),
    inBothTypes('default', 'A google.rpc.Status', z.object({ code: z.number(), message: z.string() })),
  );
}

@ApiTags('Intake')
@Controller('v1')
@UseFilters(StatusFilter)
export class OtlpController {
  constructor(private readonly intake: Intake) {}

  @Post('traces')
  @Export('spans', 'resourceSpans', 'rejectedSpans')
  traces(@From() caller: Caller, @Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    return this.record('traces', caller, request, reply);
  }

  @Post('logs')
  @Export('log records', 'resourceLogs', 'rejectedLogRecords')
  logs(@From() caller: Caller, @Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    return this.record('logs', caller, request, reply);
  }

  private async record(
    signal: otlp.Signal,
    { project }: Caller,
    request: FastifyRequest,
    reply: FastifyReply,
  ): Promise<void> {
    const type = typeOf(request);
    if (!type) throw new UnsupportedMediaTypeException(`Content-Type must be ${TYPES.join(' or ')}`);
    const body = await (type === otlp.PROTOBUF ? readBody(request) : readJsonRequest(request));
    const { events, rejected } = otlp.eventsFromOtlp(body, signal);
    const receipt = await this.intake.take(project, events, 'otlp');
    const reasons = [...rejected, ...otlp.refusedRecords(events, receipt.rejected)];
    reply.type(type).send(otlp.exportResponse(type, signal, reasons));
  }
}
