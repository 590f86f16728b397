import { existsSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';

/** Fills a folder under another name first, so that an interrupted start leaves no half of one. */
export async function createFolderOnce(dir: string, fill: (draft: string) => Promise<void>): Promise<void> {
  if (existsSync(dir)) return;
  const draft = `${dir}.new`;
  await rm(draft, { recursive: true, force: true });
  await mkdir(draft, { recursive: true, mode: 0o700 });
  await fill(draft);
  await rename(draft, dir);
}

/** Writes a file whole or not at all, for its owner's eyes only. */
export async function writePrivateFile(path: string, text: string): Promise<void> {
  await writeFile(`${path}.new`, text, { mode: 0o600, flush: true });
  await rename(`${path}.new`, path);
}

export type Config = Record<string, string | number | boolean>;

export const configLines = (config: Config, separator = '='): string[] =>
  Object.entries(config).map(([key, value]) => `${key}${separator}${value}`);
