import { Controller, Get, Param } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { STATUSES } from '#lib/events';
import * as queries from '#lib/queries';
import { listOf } from '#lib/queries';
import type { EventFilter, Paging, SessionFilter } from '#lib/queries';
import { Database } from '#lib/store';
import type { SessionRow, Sql } from '#lib/store';
import type { Caller } from '../http/key.guard.js';
import { Asking, From, paged, Route } from '../http/route.js';

const text = z.string().optional();
const sessionFilter = paged().extend({
  from: queries.timeInput.optional().describe('Sessions that started at or after this time'),
  to: queries.timeInput.optional(),
  status: z.enum(['running', ...STATUSES]).optional(),
  objective_type: text,
  context_trace_id: text,
});

@ApiTags('Sessions')
@Controller('api/v1/sessions')
export class SessionsController {
  constructor(private readonly database: Database) {}

  @Get()
  @Route({ summary: 'Sessions, latest start first', access: ['read'], answer: listOf(queries.sessionShape) })
  list(@From() { project }: Caller, @Asking(sessionFilter) filter: SessionFilter): Promise<object> {
    return this.database.snapshot((sql) => queries.listSessions(sql, project, filter));
  }

  @Get(':id')
  @Route({ summary: 'One session and its totals', access: ['read'], answer: queries.sessionDetailShape })
  one(@From() caller: Caller, @Param('id') id: string): Promise<object> {
    return this.read(caller, id, queries.describeSession);
  }

  @Get(':id/events')
  @Route({ summary: 'Events as they were sent, in story order', access: ['read'], answer: listOf(queries.eventShape) })
  async events(
    @From() caller: Caller,
    @Param('id') id: string,
    @Asking(paged().extend({ step_id: text, event_type: text })) filter: EventFilter,
  ): Promise<object> {
    const page = await this.read(caller, id, (sql, session) => queries.pageEvents(sql, session, filter));
    return { ...page, data: page.data.map(queries.showEvent) };
  }

  @Get(':id/graph')
  @Route({
    summary: 'The causal graph: a page of nodes, and the edges that lead to them',
    access: ['read'],
    answer: queries.graphShape,
  })
  graph(@From() caller: Caller, @Param('id') id: string, @Asking(paged(1000)) paging: Paging): Promise<object> {
    return this.read(caller, id, (sql, session) => queries.pageGraph(sql, session, paging));
  }

  @Get(':id/steps/:step/why')
  @Route({
    summary: 'The path from the root, and what caused it in another session, down to a step',
    access: ['read'],
    answer: listOf(queries.nodeShape),
  })
  why(
    @From() caller: Caller,
    @Param('id') id: string,
    @Param('step') step: string,
    @Asking(paged(1000)) paging: Paging,
  ): Promise<object> {
    return this.read(caller, id, (sql, session) => queries.pageLineage(sql, session, step, 'why', paging));
  }

  @Get(':id/steps/:step/impact')
  @Route({
    summary: 'Everything downstream of a step, nearest first',
    access: ['read'],
    answer: listOf(queries.nodeShape),
  })
  impact(
    @From() caller: Caller,
    @Param('id') id: string,
    @Param('step') step: string,
    @Asking(paged(1000)) paging: Paging,
  ): Promise<object> {
    return this.read(caller, id, (sql, session) => queries.pageLineage(sql, session, step, 'impact', paging));
  }

  @Get(':id/conflicts')
  @Route({
    summary: 'Repeats of an event id that had other content; the first was kept',
    access: ['read'],
    answer: listOf(queries.conflictShape),
  })
  conflicts(@From() caller: Caller, @Param('id') id: string, @Asking(paged()) paging: Paging): Promise<object> {
    return this.read(caller, id, (sql, session) => queries.listConflicts(sql, session, paging));
  }

  @Get(':id/gaps')
  @Route({
    summary: 'Runs of seq that a producer numbered and that never arrived',
    access: ['read'],
    answer: listOf(queries.gapShape),
  })
  gaps(@From() caller: Caller, @Param('id') id: string, @Asking(paged()) paging: Paging): Promise<object> {
    return this.read(caller, id, async (_sql, session) => queries.listGaps(session, paging));
  }

  private read<T>({ project }: Caller, id: string, answer: (sql: Sql, session: SessionRow) => Promise<T>): Promise<T> {
    return this.database.snapshot(async (sql) => answer(sql, await queries.findSession(sql, project, id)));
  }
}
