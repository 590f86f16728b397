import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Workshop } from './workshop.js';

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

/** The Debian mirror that this machine's apt already uses, if it is a Debian machine. */
export function debianMirror(): string | undefined {
  if (!existsSync(KEYRING) || !existsSync('/etc/os-release')) return undefined;
  const os = readFileSync('/etc/os-release', 'utf8');
  const codename = /^VERSION_CODENAME=(\w+)$/m.exec(os)?.[1];
  if (!codename || !/^ID=debian$/m.test(os)) return undefined;
  const ask = (...filter: string[]): string | undefined =>
    spawnSync('apt-get', ['indextargets', '--format', '$(REPO_URI)', ...filter], {
      encoding: 'utf8',
    }).stdout?.split('\n')[0];
  // Labels are known only after an `apt-get update`, which a fresh container has not had.
  return ask('Label: Debian') || ask('--no-release-info', `Release: ${codename}`, 'Component: main') || undefined;
}

/** Downloads a signed source package into `dir`, and leaves the system's apt state untouched. */
export async function downloadDebianSource(
  workshop: Workshop,
  dir: string,
  suite: string,
  name: string,
): Promise<void> {
  await mkdir(join(dir, 'lists/partial'), { recursive: true });
  await mkdir(join(dir, 'empty'));
  await writeFile(join(dir, 'status'), '');
  await writeFile(join(dir, 'sources.list'), `deb-src [signed-by=${KEYRING}] ${debianMirror()} ${suite} main\n`);
  await writeFile(
    join(dir, 'apt.conf'),
    `Dir::Etc::sourcelist "${dir}/sources.list";
Dir::Etc::sourceparts "${dir}/empty";
Dir::State::lists "${dir}/lists";
Dir::State::status "${dir}/status";
Dir::Cache "${dir}";
#clear APT::Update;
APT::Update::Error-Mode "any";
`,
  );
  for (const args of [['update'], ['source', '--download-only', name]]) {
    await workshop.run({ program: 'apt-get', args: ['-c', 'apt.conf', ...args], cwd: dir });
  }
}
