import {
  ForbiddenException,
  HttpException,
  Injectable,
  NotFoundException,
  UnauthorizedException,
} from '@nestjs/common';
import type { CanActivate, ExecutionContext } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { actorOf, DEFAULT_PROJECT, Keys, Projects } from '#lib/access';
import type { Bearer } from '#lib/access';
import type { Project, Role } from '#lib/store';

/** Who may call a route. `operator` is an admin key that is not tied to one project. */
export type Access = 'anyone' | 'operator' | Role[];
export const Needs = Reflector.createDecorator<Access>();
export const PROJECT_HEADER = 'causelog-project';

/** Who is calling, and the one project that the request may touch. */
export interface Caller {
  bearer: Bearer;
  actor: string;
  project: Project;
}

export const callers = new WeakMap<FastifyRequest, Caller>();

@Injectable()
export class KeyGuard implements CanActivate {
  private readonly requests = new RateLimiterMemory({ points: 0, duration: 60 });

  constructor(
    private readonly reflector: Reflector,
    private readonly keys: Keys,
    private readonly projects: Projects,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    // A route that forgets to say is closed, not open.
    const access = this.reflector.get(Needs, context.getHandler()) ?? 'operator';
    if (access === 'anyone') return true;
    const request = context.switchToHttp().getRequest<FastifyRequest>();
    const secret = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (secret === undefined) throw new UnauthorizedException('Send a key as "Authorization: Bearer <key>"');
    const bearer = await this.keys.authenticate(secret);
    if (!bearer) throw new UnauthorizedException('The key is unknown or has been revoked');
    await this.throttle(bearer, context.switchToHttp().getResponse());

    if (access === 'operator' && bearer.project_id !== null)
      throw new ForbiddenException('This needs the admin key of all projects');
    if (access !== 'operator' && bearer.role !== 'admin' && !access.includes(bearer.role)) {
      throw new ForbiddenException(`This needs a key with the role ${[...new Set([...access, 'admin'])].join(' or ')}`);
    }
    callers.set(request, { bearer, actor: actorOf(bearer), project: await this.projectOf(request, bearer) });
    return true;
  }

  private async throttle({ id, rate_limit }: Bearer, reply: FastifyReply): Promise<void> {
    if (rate_limit === null) return;
    const { consumedPoints, msBeforeNext } = await this.requests.penalty(id);
    if (consumedPoints <= rate_limit) return;
    reply.header('retry-after', Math.ceil(msBeforeNext / 1000));
    throw new HttpException(`This key may make ${rate_limit} requests a minute`, 429);
  }

  private async projectOf(request: FastifyRequest, { project_id }: Bearer): Promise<Project> {
    const given = (request.query as { project?: unknown }).project ?? request.headers[PROJECT_HEADER];
    const name = given === undefined ? undefined : String(given);
    if (project_id === null) {
      const project = await this.projects.named(name ?? DEFAULT_PROJECT);
      if (!project) throw new NotFoundException('There is no such project');
      return project;
    }
    const project = await this.projects.withId(project_id);
    if (name !== undefined && name !== project.name)
      throw new ForbiddenException('This key belongs to another project');
    return project;
  }
}
