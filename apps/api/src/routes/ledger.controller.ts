import { Controller, Get, Post } from '@nestjs/common';
import type { StreamableFile } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { base64 } from '#lib/bundle';
import { formatVerifier, parseCheckpoint } from '#lib/ledger';
import { BadQuery, listOf, pageOf, readCursor, showTime, timeText } from '#lib/queries';
import type { Paging } from '#lib/queries';
import { latestNote, Notary, proveConsistency, Sealer } from '#lib/sealing';
import { Database } from '#lib/store';
import type { Project } from '#lib/store';
import { LedgerKeeper, Rebuilder } from '#lib/upkeep';
import { Verifier } from '#lib/verify';
import type { Caller } from '../http/key.guard.js';
import { narrate, NDJSON } from '../http/lines.js';
import { Asking, From, paged, Route } from '../http/route.js';

const size = z.coerce.number().int().min(1);
const sizes = z.object({
  from: size.describe("The older checkpoint's size"),
  to: size.optional().describe("The newer one's; the latest unless given"),
});
const depth = z.object({
  deep: z.stringbool().default(false).describe('Also check graphs and metrics against the events'),
});

@ApiTags('Ledger')
@Controller('api/v1/ledger')
export class LedgerController {
  constructor(
    private readonly database: Database,
    private readonly notary: Notary,
    private readonly sealer: Sealer,
    private readonly verifier: Verifier,
    private readonly rebuilder: Rebuilder,
    private readonly keeper: LedgerKeeper,
  ) {}

  @Get('checkpoint')
  @Route({ summary: 'The latest signed checkpoint, as a C2SP note', access: ['read'], answer: 'text/plain' })
  checkpoint(@From() { project }: Caller): Promise<string> {
    return this.latest(project);
  }

  @Get('checkpoints')
  @Route({
    summary: 'Every checkpoint, newest first',
    access: ['read'],
    answer: listOf(z.object({ size: z.number(), signed_at: timeText, note: z.string() })),
  })
  async checkpoints(@From() { project }: Caller, @Asking(paged()) { limit, cursor }: Paging): Promise<object> {
    const rows = await this.database.query<{ id: number; size: number; signed_at: bigint; note: string }>(
      'SELECT * FROM checkpoints WHERE project_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3',
      [project.id, readCursor(cursor, z.int()) ?? Number.MAX_SAFE_INTEGER, limit + 1],
    );
    return pageOf(
      rows,
      limit,
      (row) => row.id,
      (row) => ({ size: row.size, signed_at: showTime(row.signed_at), note: row.note }),
    );
  }

  @Get('consistency')
  @Route({
    summary: 'The RFC 9162 proof that one checkpoint extends another',
    access: ['read'],
    answer: z.object({ from: z.number(), to: z.number(), proof: z.array(z.base64()) }),
  })
  async consistency(@From() { project }: Caller, @Asking(sizes) asked: z.infer<typeof sizes>): Promise<object> {
    const latest = parseCheckpoint(await this.latest(project)).size;
    const { from, to = latest } = asked;
    if (from > to || to > latest) throw new BadQuery(`from must not pass to, nor to the log's size of ${latest}`);
    return {
      from,
      to,
      proof: (await this.database.snapshot((sql) => proveConsistency(sql, project, from, to))).map(base64),
    };
  }

  @Get('key')
  @Route({ summary: 'The C2SP verifier key that signs checkpoints now', access: ['read'], answer: 'text/plain' })
  key(@From() { project }: Caller): string {
    return formatVerifier(this.notary.signers(project).at(-1)!);
  }

  @Get('keys')
  @Route({
    summary: 'Every verifier key of this log, one a line, oldest first',
    access: ['read'],
    answer: 'text/plain',
  })
  keys(@From() { project }: Caller): string {
    return this.notary
      .signers(project)
      .map((signer) => `${formatVerifier(signer)}\n`)
      .join('');
  }

  @Post('rotate')
  @Route({
    summary: 'Sign with a new key from now on, in all projects. Answers with it',
    access: 'operator',
    answer: 'text/plain',
  })
  async rotate(@From() caller: Caller): Promise<string> {
    await this.keeper.rotate(caller.actor);
    return this.key(caller);
  }

  @Post('verify')
  @Route({
    summary: 'Check every event. Answers with lines of type progress and fault, then a verdict',
    access: ['read'],
    answer: NDJSON,
  })
  verify(@From() { project }: Caller, @Asking(depth) { deep }: z.infer<typeof depth>): StreamableFile {
    return narrate((tell) => this.verifier.verify(project, deep, tell));
  }

  @Post('rebuild')
  @Route({
    summary: 'Remake graphs and metrics from the events. Answers with lines of progress, then a verdict',
    access: ['admin'],
    answer: NDJSON,
  })
  rebuild(@From() { project, actor }: Caller): StreamableFile {
    return narrate(async (tell) => {
      const sessions = await this.rebuilder.rebuild(project, actor, (done, total) =>
        tell({ type: 'progress', done, total }),
      );
      return { type: 'verdict', sessions };
    });
  }

  private async latest(project: Project): Promise<string> {
    const read = (): Promise<string | null> => this.database.snapshot((sql) => latestNote(sql, project));
    // A project that has only just been made has none yet.
    return (await read()) ?? (await this.sealer.seal(project).then(read)) ?? '';
  }
}
