import { existsSync } from 'node:fs';
import { findProgram } from '../system/programs.js';
import { cacheDir, doneMarker, toolDirs } from './cache.js';
import { findConda } from './conda.js';
import { debianMirror } from './debian.js';

/** What to install when the native stack cannot be had here, or null when it can. */
export function whyUnavailable(): string | null {
  if (process.platform !== 'linux') {
    return 'The native stack runs on Debian only. Install Docker and use `docker compose up`.';
  }
  if (!findProgram('setpriv') || !findProgram('flock')) {
    return 'The native stack needs setpriv and flock: install util-linux.';
  }
  const tools = Object.values(toolDirs(cacheDir()));
  if (tools.every((dir) => existsSync(doneMarker(dir)))) return null;
  if (!debianMirror()) {
    return "The native stack builds TimescaleDB from Debian's source, and apt has no Debian mirror here. Install Docker and use `docker compose up`.";
  }
  if (!findConda()) {
    return 'The native stack needs micromamba or conda on PATH. Install one of them, or install Docker and use `docker compose up`.';
  }
  return null;
}
