import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { writePrivateFile } from './system/files.js';

/** Hex, so that it needs no quoting in a URL, SQL or a settings file. */
export const newPassword = (): string => randomBytes(24).toString('hex');

export async function loadPassword(file: string): Promise<string> {
  if (!existsSync(file)) await writePrivateFile(file, newPassword());
  return (await readFile(file, 'utf8')).trim();
}
