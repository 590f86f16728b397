import { Controller, Get } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { formatVerifier } from '#lib/ledger';
import { latestNote, Notary, Sealer } from '#lib/sealing';
import { Database } from '#lib/store';
import type { Caller } from '../http/key.guard.js';
import { From, Route } from '../http/route.js';

@ApiTags('Ledger')
@Controller('api/v1/ledger')
export class LedgerController {
  constructor(
    private readonly database: Database,
    private readonly notary: Notary,
    private readonly sealer: Sealer,
  ) {}

  @Get('checkpoint')
  @Route({ summary: 'The latest signed checkpoint, as a C2SP note', access: ['read'], answer: 'text/plain' })
  async checkpoint(@From() { project }: Caller): Promise<string> {
    const latest = (): Promise<string | null> => this.database.snapshot((sql) => latestNote(sql, project));
    // A project that has only just been made has none yet.
    return (await latest()) ?? (await this.sealer.seal(project).then(latest))!;
  }

  @Get('key')
  @Route({ summary: 'The C2SP verifier key that signs checkpoints now', access: ['read'], answer: 'text/plain' })
  key(@From() { project }: Caller): string {
    return formatVerifier(this.notary.signers(project).at(-1)!);
  }
}
