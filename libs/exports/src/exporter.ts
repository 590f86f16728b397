import { Injectable } from '@nestjs/common';
import { formatTime, SERVICE_SESSION } from '#lib/events';
import type { Micros } from '#lib/events';
import { Keyring } from '#lib/keyring';
import type { Checkpoint } from '#lib/ledger';
import { BadQuery, findEvent, findSession, NotFound, pageEvents, showEvent } from '#lib/queries';
import { ServiceLog } from '#lib/recorder';
import { latestNote, Notary, Sealer } from '#lib/sealing';
import { Database } from '#lib/store';
import type { Project, SessionRow } from '#lib/store';
import { Forgotten } from '#lib/verify';
import { BundleWriter } from './bundle-writer.js';
import { Prover } from './prover.js';

export const EXPORT_FORMATS = ['jsonl', 'bundle'] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

/** One session, or all that started in a period. */
export type Scope = { session_id: string } | { from: Micros; to: Micros };

@Injectable()
export class Exporter {
  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly notary: Notary,
    private readonly sealer: Sealer,
    private readonly log: ServiceLog,
  ) {}

  /** Records the export, then gives its lines, some at a time. */
  async export(project: Project, scope: Scope, format: ExportFormat, actor: string): Promise<AsyncIterable<object[]>> {
    if ('from' in scope && scope.from > scope.to) throw new BadQuery('from is later than to');
    const one =
      'session_id' in scope && (await this.database.snapshot((sql) => findSession(sql, project, scope.session_id)));
    const period = 'from' in scope && { from: formatTime(scope.from), to: formatTime(scope.to) };
    const act = { type: 'export', actor, sessions: one ? [one] : [], attributes: { format, ...period } };
    await this.database.transaction((sql) => this.log.write(sql, project, act));
    const sessions = 'from' in scope ? this.startedIn(project, scope) : [one as SessionRow];
    if (format === 'jsonl') return this.plainLines(sessions);
    return this.bundleLines(
      project,
      sessions,
      period ? `period ${period.from} ${period.to}` : 'session',
      await this.sealNow(project),
    );
  }

  /** The proof that one event is in the log, with the salt that opens its text. */
  async proveEvent(project: Project, sessionId: string, eventId: string): Promise<object> {
    const stored = await this.database.snapshot(async (sql) =>
      findEvent(sql, await findSession(sql, project, sessionId), eventId),
    );
    if (!stored) throw new NotFound('This session has no such event');
    const { note, checkpoint } = await this.sealNow(project);
    const proof = await this.database.snapshot((sql) => new Prover(project, checkpoint).prove(sql, stored));
    return { project: project.name, checkpoint: note, salt: stored.salt?.toString('base64') ?? null, ...proof };
  }

  private async sealNow(project: Project): Promise<{ note: string; checkpoint: Checkpoint }> {
    await this.sealer.seal(project);
    const note = (await this.database.snapshot((sql) => latestNote(sql, project))) ?? '';
    return { note, checkpoint: this.notary.open(project, note) };
  }

  /** By key, which unlike the start cannot change while the export runs. */
  private async *startedIn(project: Project, { from, to }: { from: Micros; to: Micros }): AsyncGenerator<SessionRow> {
    const keys = await this.database.query<{ key: number }>(
      'SELECT key FROM sessions WHERE project_id = $1 AND started_at >= $2 AND started_at < $3 AND session_id <> $4 ORDER BY started_at, key',
      [project.id, from, to, SERVICE_SESSION],
    );
    for (const { key } of keys)
      yield* await this.database.query<SessionRow>('SELECT * FROM sessions WHERE key = $1', [key]);
  }

  private async *plainLines(sessions: AsyncIterable<SessionRow> | SessionRow[]): AsyncGenerator<object[]> {
    for await (const session of sessions) {
      let cursor: string | undefined;
      do {
        const page = await this.database.snapshot((sql) => pageEvents(sql, session, { limit: 1000, cursor }));
        yield page.data.map(showEvent);
        cursor = page.next_cursor ?? undefined;
      } while (cursor !== undefined);
    }
  }

  private async *bundleLines(
    project: Project,
    sessions: AsyncIterable<SessionRow> | SessionRow[],
    scope: string,
    { note, checkpoint }: { note: string; checkpoint: Checkpoint },
  ): AsyncGenerator<object[]> {
    const signer = this.notary.signers(project).at(-1)!;
    const writer = new BundleWriter(this.database, project, new Forgotten(project, this.keyring), checkpoint);
    yield [{ type: 'bundle', version: 1, project: project.name, checkpoint: note }];
    for await (const { key } of sessions) yield* writer.session(key);
    yield [writer.finish(scope, signer)];
  }
}
