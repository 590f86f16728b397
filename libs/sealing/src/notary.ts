import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Inject, Injectable } from '@nestjs/common';
import writeFileAtomic from 'write-file-atomic';
import { Keyring } from '#lib/keyring';
import { formatCheckpoint, NotVerified, openNote, parseCheckpoint, signNote } from '#lib/ledger';
import type { Checkpoint, Frontier, Signer } from '#lib/ledger';
import { Outbox } from '#lib/outbox';
import { SETTINGS } from '#lib/settings';
import type { Settings } from '#lib/settings';
import type { Project, Sql } from '#lib/store';
import { latestNote, readFrontier, requireExtends } from './log.js';

/** The latest checkpoint, once it has been checked. */
export interface Head {
  note: string | null;
  checkpoint: Checkpoint | null;
  frontier: Frontier;
}

/** Prefixes a failed check with what was being checked. */
export async function checking<T>(what: string, check: () => Promise<T> | T): Promise<T> {
  try {
    return await check();
  } catch (error) {
    throw error instanceof NotVerified ? new NotVerified(`${what} does not hold: ${error.message}`) : error;
  }
}

/** Signs checkpoints, and keeps the latest where the database's owner cannot reach it. */
@Injectable()
export class Notary {
  private readonly folder: string;

  constructor(
    private readonly keyring: Keyring,
    private readonly outbox: Outbox,
    @Inject(SETTINGS) settings: Settings,
  ) {
    this.folder = join(settings.data_dir, 'checkpoints');
  }

  /** A restarted ledger has a new origin, so that one origin never has two histories. */
  origin({ name, epoch }: Project): string {
    return `causelog/${this.keyring.installation}/${name}${epoch > 0 ? `/${epoch}` : ''}`;
  }

  /** Oldest first; the last one signs. */
  signers(project: Project): Signer[] {
    return this.keyring
      .all()
      .map(({ publicKey, signingKey }) => ({ name: this.origin(project), publicKey, signingKey }));
  }

  open(project: Project, note: string): Checkpoint {
    const checkpoint = parseCheckpoint(openNote(note, this.signers(project)));
    if (checkpoint.origin !== this.origin(project)) throw new NotVerified('it belongs to another log');
    return checkpoint;
  }

  /** Read this before the database: the file is written after the commit, so it is then never ahead. */
  kept(project: Project): string | null {
    return existsSync(this.path(project)) ? readFileSync(this.path(project), 'utf8') : null;
  }

  /** The names of the projects that have a kept checkpoint. */
  keptProjects(): string[] {
    const files = existsSync(this.folder) ? readdirSync(this.folder) : [];
    return files.filter((file) => file.endsWith('.txt')).map((file) => basename(file, '.txt'));
  }

  async keep(project: Project, note: string): Promise<void> {
    mkdirSync(this.folder, { recursive: true });
    await writeFileAtomic(this.path(project), note);
  }

  /** Throws `NotVerified` unless the database's latest checkpoint is ours, fits its tree, and extends the kept one. */
  async head(sql: Sql, project: Project, kept: string | null): Promise<Head> {
    const note = await latestNote(sql, project);
    const head = await checking('The latest checkpoint', async () => {
      const checkpoint = note === null ? null : this.open(project, note);
      const frontier = await readFrontier(sql, project, checkpoint?.size ?? 0);
      if (checkpoint && !frontier.root().equals(checkpoint.root))
        throw new NotVerified("the log's tree has another root");
      return { note, checkpoint, frontier };
    });
    if (kept !== null && kept !== note) {
      await checking('The checkpoint kept on disk', () =>
        requireExtends(sql, project, this.open(project, kept), head.checkpoint),
      );
    }
    return head;
  }

  /** After a rotation the key of `previous` signs once more, so that whoever trusts it can come to trust the new one. */
  async sign(sql: Sql, project: Project, frontier: Frontier, previous: string | null): Promise<string> {
    const signers = this.signers(project);
    const signedPrevious = (signer: Signer): boolean => {
      try {
        return openNote(previous ?? '', [signer]) !== '';
      } catch {
        return false;
      }
    };
    const text = formatCheckpoint({ origin: this.origin(project), size: frontier.size, root: frontier.root() });
    const note = signNote(text, signers.slice(signers.findLastIndex(signedPrevious)));
    await sql.query('INSERT INTO checkpoints (project_id, size, note) VALUES ($1, $2, $3)', [
      project.id,
      frontier.size,
      note,
    ]);
    const message = { type: 'checkpoint.signed', data: { project: project.name, checkpoint: note } };
    await this.outbox.replace(sql, project, 'checkpoint-webhook', JSON.stringify(message));
    await this.outbox.replace(sql, project, 'checkpoint-topic', note);
    return note;
  }

  private path(project: Project): string {
    return join(this.folder, `${basename(project.name)}.txt`);
  }
}
