import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { event } from '../support/events.js';
import { freePort, Run, until } from '../support/processes.js';
import { useServer } from '../support/server.js';

const server = useServer();

test('there is no Kafka to connect to', async () => {
  expect(await server.get('/api/v1/connect')).toEqual({ kafka_brokers: null, registry_url: null, topic: null });
});

test('a second process is kept out of the data folder', async () => {
  const second = await new Run(['serve'], { ...server.env, CAUSELOG_PORT: String(await freePort()) }).result();
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('Another process is using') });
});

test('what was acknowledged survives kill -9', async () => {
  const acknowledged: string[] = [];
  const writers = [1, 2, 3].map(async () => {
    for (;;) {
      const batch = Array.from({ length: 20 }, () => event('killed', 'tool.ended'));
      if (!(await server.send(batch).catch(() => null))) return;
      acknowledged.push(...batch.map((sent) => sent.event_id));
    }
  });
  await until(() => acknowledged.length >= 1000, 'some load');
  await server.stop('serve', 'SIGKILL');
  await Promise.all(writers);
  await server.start('serve');
  const ids = new Set((await server.all('/api/v1/sessions/killed/events')).map((stored) => stored.event_id));
  expect(acknowledged.filter((id) => !ids.has(id))).toEqual([]);
  expect(await server.get('/api/v1/sessions/killed')).toMatchObject({ event_count: ids.size, tool_calls: ids.size });
});

test('each commit reaches the disk by a real fsync', async () => {
  const [spy, tally] = [`${server.dataDir}/spy.cjs`, `${server.dataDir}/fsyncs`];
  writeFileSync(tally, '');
  writeFileSync(
    spy,
    `const fs = require('node:fs');
     const real = fs.fsyncSync;
     if (!require('node:worker_threads').isMainThread) fs.fsyncSync = (fd) => (real(fd), fs.appendFileSync(${JSON.stringify(tally)}, '.'));`,
  );
  await server.stop();
  await server.start('serve', { CAUSELOG_SEAL_EVERY: '1h' }, ['--require', spy]);
  for (let commit = 0; commit < 20; commit++) {
    const before = readFileSync(tally).length;
    await server.send([event('synced', 'log')]);
    expect(readFileSync(tally).length).toBeGreaterThan(before);
  }
});
