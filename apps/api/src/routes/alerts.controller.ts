import { Controller, Get } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { listOf, pageNewestFirst, timeText } from '#lib/queries';
import type { Paging } from '#lib/queries';
import { Database } from '#lib/store';
import type { Caller } from '../http/key.guard.js';
import { Asking, From, paged, Route } from '../http/route.js';

const alertShape = z.object({
  id: z.uuid(),
  kind: z.string(),
  subject: z.string(),
  status: z.enum(['firing', 'resolved']),
  summary: z.string(),
  evidence: z.record(z.string(), z.unknown()),
  fired_at: timeText,
  resolved_at: timeText.nullable(),
});

const ALERTS = `SELECT id, kind, subject, CASE WHEN resolved_at IS NULL THEN 'firing' ELSE 'resolved' END AS status,
  summary, evidence, fired_at, resolved_at FROM alerts WHERE project_id = $1`;

@ApiTags('Alerts')
@Controller('api/v1/alerts')
export class AlertsController {
  constructor(private readonly database: Database) {}

  @Get()
  @Route({ summary: 'Alerts, newest first', access: ['read'], answer: listOf(alertShape) })
  list(@From() { project }: Caller, @Asking(paged()) paging: Paging): Promise<object> {
    return this.database.snapshot((sql) => pageNewestFirst(sql, ALERTS, [project.id], 'fired_at', paging));
  }
}
