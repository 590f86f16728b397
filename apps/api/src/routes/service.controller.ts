import { Controller, Get } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { DEFAULT_PROJECT, Projects } from '#lib/access';
import { Channel } from '#lib/recorder';
import type { KafkaAddress } from '#lib/recorder';
import { Database } from '#lib/store';
import type { Caller } from '../http/key.guard.js';
import { From, Route } from '../http/route.js';

const ok = z.object({ status: z.literal('ok') });
const statusShape = z.object({
  project: z.string(),
  pending: z.number().describe('Acknowledged records that are not yet queryable'),
  unsealed: z.number().describe('Events that await a checkpoint'),
  parked: z.number(),
});

@ApiTags('Service')
@Controller()
export class ServiceController {
  constructor(
    private readonly database: Database,
    private readonly channel: Channel,
    private readonly projects: Projects,
  ) {}

  @Get('healthz')
  @Route({ summary: 'The process is alive', access: 'anyone', answer: ok })
  health(): z.infer<typeof ok> {
    return { status: 'ok' };
  }

  @Get('readyz')
  @Route({ summary: 'Events can be taken and queries answered', access: 'anyone', answer: ok })
  async ready(): Promise<z.infer<typeof ok>> {
    await this.channel.pending((await this.projects.named(DEFAULT_PROJECT))!);
    return { status: 'ok' };
  }

  @Get('api/v1/connect')
  @Route({
    summary: 'Where Kafka clients send this project’s events; null in the embedded mode',
    access: ['ingest', 'read'],
    answer: z.object({
      kafka_brokers: z.array(z.string()).nullable(),
      registry_url: z.string().nullable(),
      topic: z.string().nullable(),
    }),
  })
  connect(@From() { project }: Caller): Promise<KafkaAddress> {
    return this.channel.address(project);
  }

  @Get('api/v1/status')
  @Route({ summary: 'How far recording and sealing have come', access: ['ingest', 'read'], answer: statusShape })
  async status(@From() { project }: Caller): Promise<z.infer<typeof statusShape>> {
    const pending = await this.channel.pending(project);
    const [counts] = await this.database.query<{ unsealed: number; parked: number }>(
      `SELECT (SELECT coalesce(sum(size), 0) FROM segments WHERE project_id = $1 AND log_index IS NULL) AS unsealed,
              (SELECT count(*) FROM parked WHERE project_id = $1) AS parked`,
      [project.id],
    );
    return { project: project.name, pending, ...counts! };
  }
}
