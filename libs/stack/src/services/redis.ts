import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { LOOPBACK } from '../ports.js';
import { configLines, writePrivateFile } from '../system/files.js';
import type { ServiceSpec, Site } from './spec.js';

export function redisSpec({ dataDir, tools, ports }: Site, password: string): ServiceSpec {
  const home = join(dataDir, 'redis');
  const config = {
    bind: LOOPBACK,
    port: ports.redis,
    requirepass: password,
    // BullMQ breaks if its keys are evicted.
    'maxmemory-policy': 'noeviction',
    appendonly: 'yes',
    save: '""',
    'locale-collate': 'C',
  };
  return {
    name: 'redis',
    ports: [ports.redis],
    async prepare(): Promise<void> {
      await mkdir(home, { recursive: true });
      await writePrivateFile(join(home, 'redis.conf'), `${configLines(config, ' ').join('\n')}\n`);
    },
    command: { program: join(tools.redis, 'bin/redis-server'), args: ['redis.conf'], cwd: home },
    readyLine: 'Ready to accept connections',
    stopSignal: 'SIGTERM',
    killSignal: 'SIGKILL',
  };
}
