import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { choosePorts, DEFAULT_PORTS, loadPorts } from '../src/ports.js';

const dir = mkdtempSync(join(tmpdir(), 'causelog-ports-'));
afterAll(() => rmSync(dir, { recursive: true }));

test('free ports are distinct, and the same on the next start', async () => {
  const file = join(dir, 'kept.json');
  const ports = await loadPorts(file, 'free');
  expect(new Set(Object.values(ports)).size).toBe(5);
  expect(await loadPorts(file, 'default')).toEqual(ports);
});

test('a default port that is taken gives way to another', async () => {
  const server = createServer().listen(DEFAULT_PORTS.redis, '127.0.0.1');
  // If a stack holds the port already, that serves as well.
  await once(server, 'listening').catch(() => {});
  const ports = await choosePorts('default');
  server.close();
  expect(ports.redis).not.toBe(DEFAULT_PORTS.redis);
});

test.each(['', '{"kafka": 1}', JSON.stringify({ ...DEFAULT_PORTS, kafka: 70_000 })])(
  'a ports file of %j is refused by name',
  async (text) => {
    const file = join(dir, 'broken.json');
    writeFileSync(file, text);
    await expect(loadPorts(file, 'free')).rejects.toThrow(`${file} must give a port`);
  },
);
