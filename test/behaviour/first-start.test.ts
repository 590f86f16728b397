import { readFileSync, renameSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { event } from '../support/events.js';
import { Run } from '../support/processes.js';
import { useServer } from '../support/server.js';

const server = useServer({ CAUSELOG_ADMIN_KEY: undefined });
const saved = () => readFileSync(`${server.dataDir}/admin.key`, 'utf8').trim();
const headers = () => ({ authorization: `Bearer ${saved()}` });

test('the first start makes an admin key, and prints it once', async () => {
  expect(server.logs).toContain(`CAUSELOG_API_KEY=${saved()}`);
  expect(['admin.key', 'keys.json'].map((file) => statSync(`${server.dataDir}/${file}`).mode & 0o077)).toEqual([0, 0]);
  expect((await server.request('/api/v1/sessions')).status).toBe(401);
  await server.request('/api/v1/events', {
    method: 'POST',
    headers: headers(),
    body: JSON.stringify(event('kept', 'log')),
  });

  await server.stop();
  expect(await Promise.all(server.runs.map((run) => run.exited))).toEqual(server.runs.map(() => 0));
  await server.startAll();
  expect(server.logs.split(saved())).toHaveLength(2);
  await expect
    .poll(async () => (await server.request('/api/v1/sessions/kept', { headers: headers() })).status, {
      timeout: 30_000,
    })
    .toBe(200);
});

test('the API describes itself without a key', async () => {
  const document = (await (await fetch(`${server.url}/openapi.json`)).json()) as any;
  expect(document.paths['/api/v1/metrics/{name}'].get.parameters.map((parameter) => parameter.name)).toEqual(
    expect.arrayContaining(['name', 'from', 'window', 'bucket', 'group_by']),
  );
  expect(await (await fetch(`${server.url}/docs`)).text()).toContain('Causelog API');
});

test('a process that lacks the keys of its database refuses to start', async () => {
  await server.stop();
  renameSync(`${server.dataDir}/keys.json`, `${server.dataDir}/moved.json`);
  const result = await new Run([server.mode === 'cluster' ? 'ingest' : 'serve'], server.env).result();
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('same keys.json') });
});
