import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { startServices, whyUnavailable } from '../src/index.js';
import { doneMarker, toolDirs } from '../src/provision/cache.js';
import { debianMirror } from '../src/provision/debian.js';
import { findProgram } from '../src/system/programs.js';

describe.runIf(process.platform === 'linux')('on a machine with an empty cache and no conda', () => {
  let dir: string;
  beforeEach(() => {
    dir = mkdtempSync(join(tmpdir(), 'causelog-bare-'));
    for (const name of ['setpriv', 'flock', 'apt-get', 'dpkg']) {
      symlinkSync(findProgram(name) ?? 'absent', join(dir, name));
    }
    vi.stubEnv('PATH', dir).stubEnv('CAUSELOG_CACHE_DIR', dir).stubEnv('MAMBA_EXE', '').stubEnv('CONDA_EXE', '');
  });
  afterEach(() => {
    vi.unstubAllEnvs();
    rmSync(dir, { recursive: true });
  });

  test('starting says what to install', async () => {
    const advice = debianMirror() ? /needs micromamba or conda/ : /Install Docker/;
    expect(whyUnavailable()).toMatch(advice);
    await expect(startServices({ dataDir: dir, ports: 'free' })).rejects.toThrow(advice);
  });

  test('a filled cache needs no installer', () => {
    for (const tool of Object.values(toolDirs(dir))) {
      mkdirSync(tool);
      writeFileSync(doneMarker(tool), '');
    }
    expect(whyUnavailable()).toBeNull();
  });
});
