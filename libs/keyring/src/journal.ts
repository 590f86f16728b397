import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** The ids of a project's erased sessions or revoked keys, kept beside the keys so that a restore cannot undo them. */
export class Journal {
  private readonly path: string;

  constructor(dataDir: string, project: string, kind: 'erased' | 'revoked') {
    this.path = join(dataDir, 'journal', `${project}.${kind}.jsonl`);
  }

  add(ids: string[]): void {
    if (ids.length === 0) return;
    mkdirSync(dirname(this.path), { recursive: true });
    appendFileSync(this.path, `${JSON.stringify(ids)}\n`, { flush: true });
  }

  read(): string[] {
    const lines = existsSync(this.path) ? readFileSync(this.path, 'utf8').split('\n') : [];
    return [...new Set<string>(lines.filter(Boolean).flatMap((line) => JSON.parse(line)))];
  }
}
