import { Controller, Get, NotFoundException, Param, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { listOf, pageNewestFirst, timeText } from '#lib/queries';
import type { Paging } from '#lib/queries';
import { Channel, Parking } from '#lib/recorder';
import { Database } from '#lib/store';
import type { Caller } from '../http/key.guard.js';
import { Asking, From, paged, Route } from '../http/route.js';

const parkedShape = z.object({
  id: z.string().describe('Ends in the partition and offset'),
  reason: z.string(),
  parked_at: timeText,
});

@ApiTags('Intake')
@Controller('api/v1/parked')
export class ParkedController {
  constructor(
    private readonly database: Database,
    private readonly parking: Parking,
    private readonly channel: Channel,
  ) {}

  @Get()
  @Route({ summary: 'Kafka records that could not be stored, and why', access: ['read'], answer: listOf(parkedShape) })
  list(@From() { project }: Caller, @Asking(paged()) paging: Paging): Promise<object> {
    const select = 'SELECT id, reason, parked_at FROM parked WHERE project_id = $1';
    return this.database.snapshot((sql) => pageNewestFirst(sql, select, [project.id], 'parked_at', paging));
  }

  @Post(':id/replay')
  @Route({
    summary: 'Send a parked record through Kafka again; if it still fails it is parked anew',
    access: ['admin'],
    answer: z.object({ replayed: z.string() }),
  })
  async replay(@From() { project }: Caller, @Param('id') id: string): Promise<object> {
    const found = await this.parking.replay(project, id, ({ key, value }) => this.channel.resend(project, key, value));
    if (!found) throw new NotFoundException('There is no such parked record, or its key has been lost');
    return { replayed: id };
  }
}
