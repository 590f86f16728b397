import { join } from 'node:path';
import { javaHome, type Tools } from '../provision/cache.js';
import type { Command } from '../system/command.js';

export function java(tools: Tools, cwd: string, args: string[]): Command {
  return {
    program: join(javaHome(tools), 'bin/java'),
    args: ['-XX:+ExitOnOutOfMemoryError', '-XX:-UsePerfData', ...args],
    cwd,
    // In the C locale Java cannot open a path with non-ASCII letters.
    env: { LC_ALL: 'C.UTF-8' },
  };
}
