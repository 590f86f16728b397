import { randomUUID } from 'node:crypto';
import { BadRequestException, Controller, PayloadTooLargeException, Post, Req } from '@nestjs/common';
import { ApiConsumes, ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { InvalidEvent, parseJson, RECORD_KEY } from '#lib/events';
import type { Receipt } from '#lib/events';
import { eventShape } from '#lib/queries';
import { notJson, readText } from '../http/body.js';
import type { Caller } from '../http/key.guard.js';
import { From, Route } from '../http/route.js';
import { Intake } from '../intake.service.js';

const MAX_EVENTS = 1_000_000;
const sent = eventShape
  .omit({ [RECORD_KEY]: true })
  .partial()
  .required({ session_id: true, event_type: true })
  .loose();

function parseItem(text: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    return new InvalidEvent(notJson(error));
  }
}

function bounded<T>(items: T[]): T[] {
  if (items.length > MAX_EVENTS) throw new PayloadTooLargeException(`A request may hold ${MAX_EVENTS} events`);
  return items;
}

/** One JSON value, or else one a line. curl calls both a form, so the content type only settles a broken first line. */
function itemsIn(text: string, contentType = ''): unknown[] {
  const whole = parseItem(text);
  if (!(whole instanceof InvalidEvent)) return Array.isArray(whole) ? bounded(whole) : [whole];
  const lines = bounded(text.split('\n').filter((line) => /\S/.test(line)));
  const isLines = /ndjson|jsonl/i.test(contentType) || !(parseItem(lines[0] ?? '') instanceof InvalidEvent);
  if (!isLines) throw new BadRequestException(`The body is ${whole.message}`);
  return lines.map(parseItem);
}

@ApiTags('Intake')
@Controller('api/v1/events')
export class EventsController {
  constructor(private readonly intake: Intake) {}

  @Post()
  @ApiConsumes('application/json', 'application/x-ndjson')
  @Route({
    summary: 'Record one event, an array, or one event a line. Answers once they are durable',
    access: ['ingest'],
    body: z.union([sent, z.array(sent)]),
    answer: z.object({ accepted: z.number(), rejected: z.array(z.object({ index: z.number(), reason: z.string() })) }),
  })
  async record(@From() { project }: Caller, @Req() request: FastifyRequest): Promise<Receipt> {
    const items = itemsIn(await readText(request), request.headers['content-type']);
    for (const item of items) {
      if (typeof item === 'object' && item !== null) (item as { event_id?: unknown }).event_id ??= randomUUID();
    }
    return this.intake.take(project, items, 'http');
  }
}
