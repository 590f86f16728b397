import { ConflictException, Controller, Delete, Get, NotFoundException, Param, Post, Req } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { Keys, PROJECT_NAME, Projects } from '#lib/access';
import { listOf, pageNewestFirst, timeText } from '#lib/queries';
import type { Paging } from '#lib/queries';
import { Channel } from '#lib/recorder';
import { Database, ROLES } from '#lib/store';
import { readJson } from '../http/body.js';
import type { Caller } from '../http/key.guard.js';
import { Asking, From, paged, Route } from '../http/route.js';

const newProject = z.strictObject({
  name: z.string().regex(PROJECT_NAME, 'expected up to 63 of a-z, 0-9 and -, not starting with -'),
});
const newKey = z.strictObject({
  name: z.string().min(1).max(200).default('unnamed'),
  role: z.enum(ROLES),
  rate_limit: z
    .int32()
    .min(1)
    .nullable()
    .default(60_000)
    .describe('Requests a minute to each api process; null for no limit'),
});
const keyShape = newKey.extend({
  id: z.uuid(),
  all_projects: z.boolean(),
  created_at: timeText,
  revoked_at: timeText.nullable(),
});

@ApiTags('Access')
@Controller('api/v1')
export class AccessController {
  constructor(
    private readonly database: Database,
    private readonly projects: Projects,
    private readonly keys: Keys,
    private readonly channel: Channel,
  ) {}

  @Get('projects')
  @Route({
    summary: 'Projects, newest first',
    access: 'operator',
    answer: listOf(newProject.extend({ id: z.number(), created_at: timeText })),
  })
  listProjects(@Asking(paged()) paging: Paging): Promise<object> {
    return this.database.snapshot((sql) =>
      pageNewestFirst(sql, 'SELECT id, name, created_at FROM projects', [], 'created_at', paging),
    );
  }

  @Post('projects')
  @Route({
    summary: 'Make a project, with a ledger and a topic of its own',
    access: 'operator',
    body: newProject,
    answer: newProject,
    status: 201,
  })
  async createProject(@From() { actor }: Caller, @Req() request: FastifyRequest): Promise<object> {
    const { name } = await readJson(request, newProject);
    const project = await this.projects.create(name, actor);
    if (!project) throw new ConflictException('A project has this name already');
    // If Kafka is away the topic is made on first use instead.
    await this.channel.address(project).catch(() => null);
    return { name };
  }

  @Get('keys')
  @Route({ summary: "The project's keys, without their secrets", access: ['admin'], answer: listOf(keyShape) })
  listKeys(@From() { project, bearer }: Caller, @Asking(paged()) paging: Paging): Promise<object> {
    const select = `SELECT id, name, role, rate_limit, project_id IS NULL AS all_projects, created_at, revoked_at FROM api_keys
      WHERE project_id = $1 OR (project_id IS NULL AND $2)`;
    return this.database.snapshot((sql) =>
      pageNewestFirst(sql, select, [project.id, bearer.project_id === null], 'created_at', paging),
    );
  }

  @Post('keys')
  @Route({
    summary: 'Make a key for the project. This answer is the only place where it is shown',
    access: ['admin'],
    body: newKey,
    answer: newKey.extend({ id: z.uuid(), key: z.string() }),
    status: 201,
  })
  async createKey(@From() { project, actor }: Caller, @Req() request: FastifyRequest): Promise<object> {
    const terms = await readJson(request, newKey);
    const { id, secret } = await this.keys.create(project, terms, actor);
    return { id, ...terms, key: secret };
  }

  @Delete('keys/:key')
  @Route({ summary: 'Revoke a key, at once', access: ['admin'], answer: z.object({ revoked: z.uuid() }) })
  async revokeKey(@From() { project, bearer, actor }: Caller, @Param('key') id: string): Promise<object> {
    const found =
      z.uuid().safeParse(id).success && (await this.keys.revoke(project, id, bearer.project_id === null, actor));
    if (!found) throw new NotFoundException('This project has no key with that id');
    return { revoked: id };
  }
}
