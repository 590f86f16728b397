import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { INestApplicationContext } from '@nestjs/common';
import writeFileAtomic from 'write-file-atomic';
import { DEFAULT_PROJECT, Keys, Projects } from '#lib/access';
import type { Settings } from '#lib/settings';

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** Makes the first project and the admin key. Returns the shell's way to that key. */
export async function prepareFirstUse(app: INestApplicationContext, settings: Settings): Promise<string> {
  const projects = app.get(Projects);
  const home = (await projects.create(DEFAULT_PROJECT, 'start-up')) ?? (await projects.named(DEFAULT_PROJECT))!;
  const file = join(settings.data_dir, 'admin.key');
  const secret = await app.get(Keys).ensureAdmin(home, (key) => writeFileAtomic(file, `${key}\n`, { mode: 0o600 }));
  if (secret !== null) return `${secret}   # the new admin key; also in ${file}`;
  if (settings.admin_key !== undefined) return '...   # the value of CAUSELOG_ADMIN_KEY';
  return existsSync(file) ? `$(cat ${quoted(file)})` : '...   # the admin key that the first start printed';
}

export function welcome(url: string, key: string): string {
  const command = process.env.npm_lifecycle_event === undefined ? 'causelog' : 'npx causelog';
  return `
Causelog is listening on ${url} (API reference: ${url}/docs)

In another terminal:

  export CAUSELOG_URL=${url}
  export CAUSELOG_API_KEY=${key}
  ${command} demo
  curl -H "Authorization: Bearer $CAUSELOG_API_KEY" $CAUSELOG_URL/api/v1/sessions
`;
}
