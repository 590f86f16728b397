import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Settings } from '../settings.js';
import { warn } from '../warn.js';

const RESCAN_MS = 5000;
const BLOCK_BYTES = 4096;
/** The time, a random part and the size. */
const FILE_NAME = /^\d+-[\da-f]+-(\d+)\.jsonl$/;

const bytesOnDisk = (name: string): number => Math.ceil(Number(FILE_NAME.exec(name)![1]) / BLOCK_BYTES) * BLOCK_BYTES;

/**
 * Redacted batches that wait on disk, one to a file. Files never change, and any process with the same URL and key
 * sends any of them. If two send the same one the server keeps it once, so there are no locks.
 */
export class Spill {
  private readonly folder: string;
  private readonly maxBytes: number;
  private files = new Set<string>();
  private bytes = 0;
  private scannedAt = -Infinity;

  constructor({ spillDir, url, apiKey, maxSpillBytes }: Settings) {
    // The key decides the project, and one project's events must not reach another.
    this.folder = join(spillDir, `node-${createHash('sha256').update(`${url}\n${apiKey}`).digest('hex').slice(0, 24)}`);
    this.maxBytes = maxSpillBytes;
  }

  /** False if there is no room. Reports of loss are small, and go `beyondLimit`. */
  put(lines: string[], beyondLimit = false): boolean {
    this.scan();
    const content = Buffer.from(lines.join('\n'));
    const name = `${Date.now()}-${randomBytes(6).toString('hex')}-${content.length}.jsonl`;
    if (this.bytes + bytesOnDisk(name) > this.maxBytes && !beyondLimit) return false;
    const path = join(this.folder, name);
    try {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      writeFileSync(`${path}.part`, content, { mode: 0o600, flag: 'wx' });
      renameSync(`${path}.part`, path);
    } catch (error) {
      warn('cannot spill events to disk', error);
      this.remove(`${name}.part`);
      return false;
    }
    this.files.add(name);
    this.bytes += bytesOnDisk(name);
    return true;
  }

  get isEmpty(): boolean {
    this.scan();
    return this.files.size === 0;
  }

  oldest(): { name: string; lines: string[] } | undefined {
    this.scan();
    for (const name of this.files) {
      try {
        const lines = readFileSync(join(this.folder, name), 'utf8').split('\n');
        for (const line of lines) JSON.parse(line);
        return { name, lines };
      } catch (error) {
        // Unless another process has just sent it, a power cut has damaged it.
        if (existsSync(join(this.folder, name))) warn('discarded a spill file that cannot be read', error);
        this.remove(name);
      }
    }
    return undefined;
  }

  remove(name: string): void {
    if (this.files.delete(name)) this.bytes -= bytesOnDisk(name);
    try {
      rmSync(join(this.folder, name), { force: true });
    } catch (error) {
      warn('cannot spill events to disk', error);
    }
  }

  /** Picks up what other processes have left or sent. */
  private scan(): void {
    if (performance.now() - this.scannedAt < RESCAN_MS) return;
    this.scannedAt = performance.now();
    try {
      const names = existsSync(this.folder) ? readdirSync(this.folder).filter((name) => FILE_NAME.test(name)) : [];
      this.files = new Set(names.sort());
      this.bytes = names.reduce((sum, name) => sum + bytesOnDisk(name), 0);
    } catch (error) {
      warn('cannot read the spill folder', error);
    }
  }
}
