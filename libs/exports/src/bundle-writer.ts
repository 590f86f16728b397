import { base64, Manifest } from '#lib/bundle';
import type { SessionLine } from '#lib/bundle';
import { NotVerified, signNote } from '#lib/ledger';
import type { Checkpoint, Signer } from '#lib/ledger';
import { readEvents } from '#lib/store';
import type { Database, Project, SessionRow, Sql } from '#lib/store';
import type { Forgotten } from '#lib/verify';
import { Prover } from './prover.js';

const PAGE_EVENTS = 1000;
const PAGE_CHARACTERS = 16 * 1024 * 1024;

interface Listed {
  event_id: string;
  number: number;
  text_length: number;
  is_covered: boolean;
}

function inPages(events: Listed[]): Listed[][] {
  const pages: Listed[][] = [];
  let text = Infinity;
  for (const event of events) {
    if (text >= PAGE_CHARACTERS || pages.at(-1)!.length === PAGE_EVENTS) {
      pages.push([]);
      text = 0;
    }
    pages.at(-1)!.push(event);
    text += event.text_length;
  }
  return pages;
}

/** Writes a bundle's lines. It holds no transaction while it waits for a slow reader. */
export class BundleWriter {
  private readonly manifest = new Manifest();
  private readonly prover: Prover;

  constructor(
    private readonly database: Database,
    project: Project,
    private readonly forgotten: Forgotten,
    private readonly checkpoint: Checkpoint,
  ) {
    this.prover = new Prover(project, checkpoint);
  }

  /** One session's lines, as of the checkpoint. */
  async *session(key: number): AsyncGenerator<object[]> {
    const { line, events } = await this.database.snapshot((sql) => this.list(sql, key));
    if (events.length === 0) return;
    this.manifest.add(line);
    yield [line];
    let segmentId = '';
    for (const page of inPages(events)) {
      yield await this.database.snapshot(async (sql) => {
        const selection = `SELECT e.* FROM unnest($2::text[]) AS k (id), LATERAL (SELECT * FROM events WHERE session_key = $1 AND event_id = k.id LIMIT 1) e`;
        const stored = await readEvents(sql, selection, [key, page.map((event) => event.event_id)]);
        if (stored.length !== page.length || (stored[0]!.salt === null) !== (line.salt === null)) {
          throw new NotVerified('A session was erased or expired during the export; export it again');
        }
        const lines: object[] = [];
        for (const one of stored) {
          const { segment, event } = await this.prover.prove(sql, one);
          if (segment.id !== segmentId) lines.push(segment);
          segmentId = segment.id;
          lines.push(event);
        }
        return lines;
      });
    }
  }

  finish(scope: string, signer: Signer): object {
    return { type: 'manifest', note: signNote(this.manifest.text(this.checkpoint, scope), [signer]) };
  }

  private async list(sql: Sql, key: number): Promise<{ line: SessionLine; events: Listed[] }> {
    const { forgotten } = this;
    await forgotten.refresh(sql, this.checkpoint);
    const [session] = await sql.query<SessionRow>('SELECT * FROM sessions WHERE key = $1', [key]);
    const { session_id, salt, next_number } = session!;
    const all = await sql.query<Listed>(
      `SELECT event_id, number, text_length, (SELECT log_index FROM segments WHERE id = segment_id) < $2 AS is_covered
       FROM events WHERE session_key = $1 ORDER BY number`,
      [key, this.checkpoint.size],
    );
    // Our signature must not lend credit to a deletion or to a faked erasure.
    const first_number = forgotten.expiredBefore(session_id);
    const isWhole =
      all.length === next_number - first_number && all.every((event, at) => event.number === first_number + at);
    const events = all.filter((event) => event.is_covered);
    const isPrefix = events.every((event, at) => event === all[at]);
    if (!isWhole || !isPrefix || (salt === null) !== forgotten.erased.has(session_id)) {
      throw new NotVerified('A session of this export has been tampered with; run causelog verify');
    }
    return {
      line: {
        type: 'session',
        session_id,
        first_number,
        end_number: first_number + events.length,
        salt: salt && base64(salt),
      },
      events,
    };
  }
}
