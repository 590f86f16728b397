import { Controller, Get, Param } from '@nestjs/common';
import type { StreamableFile } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { eventLine, segmentLine } from '#lib/bundle';
import { EXPORT_FORMATS, Exporter } from '#lib/exports';
import type { ExportFormat, Scope } from '#lib/exports';
import { eventShape, timeInput, timeText } from '#lib/queries';
import type { Caller } from '../http/key.guard.js';
import { download, NDJSON } from '../http/lines.js';
import { Asking, From, Route } from '../http/route.js';

const formatted = z.object({
  format: z.enum(EXPORT_FORMATS).default('jsonl').describe('A bundle carries proofs, and verifies offline'),
});
const period = formatted.extend({ from: timeInput, to: timeInput });
const proofs = { proof: z.array(z.base64()) };
const proofShape = z.object({
  project: z.string(),
  checkpoint: z.string(),
  salt: z.base64().nullable(),
  segment: segmentLine.extend({ received_at: timeText, ...proofs, root: z.base64(), spans_hash: z.base64() }),
  event: eventLine.extend({
    event: eventShape.omit({ _causelog: true }),
    commitment: z.base64().nullable(),
    ...proofs,
  }),
});

@ApiTags('Exports')
@Controller('api/v1')
export class ExportsController {
  constructor(private readonly exporter: Exporter) {}

  @Get('sessions/:id/export')
  @Route({ summary: 'One session', access: ['read'], answer: NDJSON })
  session(
    @From() caller: Caller,
    @Param('id') session_id: string,
    @Asking(formatted) { format }: z.infer<typeof formatted>,
  ): Promise<StreamableFile> {
    return this.send(caller, { session_id }, format);
  }

  @Get('export')
  @Route({ summary: 'All sessions that started in a period', access: ['read'], answer: NDJSON })
  period(
    @From() caller: Caller,
    @Asking(period) { from, to, format }: z.infer<typeof period>,
  ): Promise<StreamableFile> {
    return this.send(caller, { from, to }, format);
  }

  @Get('sessions/:id/events/:event/proof')
  @Route({
    summary: 'The proof that an event is in the log of the latest checkpoint',
    access: ['read'],
    answer: proofShape,
  })
  proof(@From() { project }: Caller, @Param('id') sessionId: string, @Param('event') eventId: string): Promise<object> {
    return this.exporter.proveEvent(project, sessionId, eventId);
  }

  private async send({ project, actor }: Caller, scope: Scope, format: ExportFormat): Promise<StreamableFile> {
    return download(
      await this.exporter.export(project, scope, format, actor),
      format === 'bundle' ? 'causelog.bundle.jsonl' : 'causelog.jsonl',
    );
  }
}
