import { Controller, Get, Post, Put, Req } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { Projects } from '#lib/access';
import { parseSpan } from '#lib/events';
import { BadQuery } from '#lib/queries';
import { compileRules, PERSONAL_KINDS } from '#lib/redaction';
import { Eraser } from '#lib/upkeep';
import { readJson } from '../http/body.js';
import type { Caller } from '../http/key.guard.js';
import { From, Route } from '../http/route.js';

const rules = z.strictObject({
  patterns: z.array(z.strictObject({ kind: z.string(), pattern: z.string() })).default([]),
  keys: z.array(z.string()).default([]),
  personal_data: z.array(z.enum(PERSONAL_KINDS)).default([]),
});

const retention = z.strictObject({
  idle_for: z
    .string()
    .refine(parseSpan, 'expected a span such as 90d')
    .nullable()
    .describe('Sessions expire once nothing has arrived for this long; null keeps them for ever'),
});

const erasure = z.strictObject({
  session_id: z.string().min(1).optional(),
  attribute: z
    .strictObject({ key: z.string(), value: z.string() })
    .optional()
    .describe('Every session in which an event has this value'),
  reason: z.string().max(1000).optional().describe('Kept in the ledger for ever, so name no person'),
});

@ApiTags('Privacy')
@Controller('api/v1')
export class PrivacyController {
  constructor(
    private readonly projects: Projects,
    private readonly eraser: Eraser,
  ) {}

  @Get('redaction')
  @Route({ summary: 'The rules that the project adds to the built-in ones', access: ['admin'], answer: rules })
  rules(@From() { project }: Caller): object {
    return project.redaction ?? rules.parse({});
  }

  @Put('redaction')
  @Route({
    summary: 'Replace those rules, for events that arrive from now on',
    access: ['admin'],
    body: rules,
    answer: rules,
  })
  async setRules(@From() { project, actor }: Caller, @Req() request: FastifyRequest): Promise<object> {
    const given = await readJson(request, rules);
    compileRules(given);
    await this.projects.configure(project, 'redaction', given, actor);
    return given;
  }

  @Get('retention')
  @Route({ summary: 'When idle sessions expire', access: ['admin'], answer: retention })
  retention(@From() { project }: Caller): object {
    return { idle_for: project.retention };
  }

  @Put('retention')
  @Route({ summary: 'Set when idle sessions expire', access: ['admin'], body: retention, answer: retention })
  async setRetention(@From() { project, actor }: Caller, @Req() request: FastifyRequest): Promise<object> {
    const given = await readJson(request, retention);
    await this.projects.configure(project, 'retention', given.idle_for, actor);
    return given;
  }

  @Post('erasures')
  @Route({
    summary: 'Erase the text of one session, or of all with an attribute value. This cannot be undone',
    access: ['admin'],
    body: erasure,
    answer: z.object({ erased: z.array(z.string()) }),
  })
  async erase(@From() { project, actor }: Caller, @Req() request: FastifyRequest): Promise<object> {
    const { session_id, attribute, reason } = await readJson(request, erasure);
    if ((session_id === undefined) === (attribute === undefined))
      throw new BadQuery('Give either session_id or attribute');
    const erased = attribute
      ? await this.eraser.eraseByAttribute(project, attribute.key, attribute.value, { actor, reason })
      : await this.eraser.eraseSession(project, session_id!, { actor, reason });
    return { erased };
  }
}
