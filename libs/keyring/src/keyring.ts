import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import lockfile from 'proper-lockfile';
import writeFileAtomic from 'write-file-atomic';
import { Generation } from './generation.js';

interface KeyFile {
  /** Names the installation in checkpoints. Not secret. */
  installation: string;
  /** Base64, oldest first. */
  secrets: string[];
}

const newSecret = (): string => randomBytes(32).toString('base64');
const fileIn = (dataDir: string): string => join(dataDir, 'keys.json');
const read = (path: string): KeyFile => JSON.parse(readFileSync(path, 'utf8'));

async function rewrite(path: string, change: (file: KeyFile | null) => KeyFile): Promise<void> {
  const release = await lockfile.lock(path, { realpath: false, retries: { retries: 150, factor: 1, minTimeout: 100 } });
  try {
    const file = change(existsSync(path) ? read(path) : null);
    await writeFileAtomic(path, JSON.stringify(file, null, 2), { mode: 0o600 });
  } finally {
    await release();
  }
}

/** The service's keys. They live in a file that all of its processes share, and never in the database. */
export class Keyring {
  installation = '';
  private generations: Generation[] = [];
  private version = '';

  private constructor(readonly path: string) {
    this.refresh();
  }

  static existsIn(dataDir: string): boolean {
    return existsSync(fileIn(dataDir));
  }

  /** Opens the key file, and makes one if there is none. */
  static async open(dataDir: string): Promise<Keyring> {
    if (!Keyring.existsIn(dataDir)) {
      mkdirSync(dataDir, { recursive: true, mode: 0o700 });
      const fresh = { installation: randomBytes(8).toString('hex'), secrets: [newSecret()] };
      await rewrite(fileIn(dataDir), (file) => file ?? fresh);
    }
    return new Keyring(fileIn(dataDir));
  }

  /** Every generation, oldest first. Another process may have rotated, so this looks at the file. */
  all(): Generation[] {
    this.refresh();
    return this.generations;
  }

  current(): Generation {
    return this.all().at(-1)!;
  }

  find(id: string): Generation | undefined {
    const matches = (generation: Generation): boolean => generation.id === id;
    return this.generations.find(matches) ?? this.all().find(matches);
  }

  async rotate(): Promise<Generation> {
    await rewrite(this.path, (file) => ({ ...file!, secrets: [...file!.secrets, newSecret()] }));
    return this.current();
  }

  private refresh(): void {
    const { mtimeMs, size } = statSync(this.path);
    if (this.version === `${mtimeMs} ${size}`) return;
    const file = read(this.path);
    this.installation = file.installation;
    this.generations = file.secrets.map((secret) => new Generation(Buffer.from(secret, 'base64')));
    this.version = `${mtimeMs} ${size}`;
  }
}
