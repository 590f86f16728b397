import { Controller, Get, NotFoundException, Param } from '@nestjs/common';
import { ApiParam, ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { METRIC_NAMES, metricShape, readMetric } from '#lib/analytics';
import type { MetricQuery } from '#lib/analytics';
import { DIMENSIONS } from '#lib/metrics';
import { timeInput } from '#lib/queries';
import { span } from '#lib/settings';
import { Database } from '#lib/store';
import type { Caller } from '../http/key.guard.js';
import { Asking, From, MAX_PAGE, paged, Route } from '../http/route.js';

const metricQuery = paged(MAX_PAGE).extend({
  from: timeInput.optional().describe('RFC 3339; with neither from nor window, all time'),
  to: timeInput.optional(),
  window: span.optional().describe('Such as 15m, 6h or 7d: from = to − window, and to defaults to now'),
  bucket: span
    .optional()
    .describe('Such as 1m, 1h or 1d. Buckets are counted from 1970 in UTC; empty ones are left out'),
  group_by: z
    .union([z.string(), z.array(z.string())])
    .transform((given) => String(given).split(','))
    .pipe(z.array(z.enum(DIMENSIONS)))
    .optional()
    .describe(`Any of ${DIMENSIONS.join(', ')}, with commas between`),
  quantile: z.coerce.number().min(0).max(1).optional().describe('For latencies; 0.5 unless given'),
  ...Object.fromEntries(DIMENSIONS.map((dimension) => [dimension, z.string().optional().describe('Only this value')])),
});

@ApiTags('Metrics')
@Controller('api/v1/metrics')
export class MetricsController {
  constructor(private readonly database: Database) {}

  @Get(':name')
  @ApiParam({ name: 'name', enum: METRIC_NAMES })
  @Route({ summary: 'A metric over any range, by bucket and group', access: ['read'], answer: metricShape })
  read(
    @From() { project }: Caller,
    @Param('name') given: string,
    @Asking(metricQuery) query: MetricQuery,
  ): Promise<object> {
    const name = METRIC_NAMES.find((known) => known === given);
    if (!name) throw new NotFoundException(`The metrics are ${METRIC_NAMES.join(', ')}`);
    return this.database.snapshot((sql) => readMetric(sql, project, name, query));
  }
}
