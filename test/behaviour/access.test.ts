import { beforeAll, expect, test } from 'vitest';
import { event, span } from '../support/events.js';
import { useServer } from '../support/server.js';

const server = useServer();
const keys: Record<string, any> = {};
const withKey = (key: string | null, path: string, init: RequestInit = {}) =>
  fetch(server.url + path, { ...init, headers: { ...init.headers, ...(key && { authorization: `Bearer ${key}` }) } });

// Written out here, so that a route cannot pass by declaring itself open.
const ANYONE = ['GET /healthz', 'GET /readyz'];
const INGEST = ['POST /api/v1/events', 'POST /v1/traces', 'POST /v1/logs'];
const EVERY_ROLE = ['GET /api/v1/connect', 'GET /api/v1/status'];
const OPERATOR = ['GET /api/v1/projects', 'POST /api/v1/projects', 'POST /api/v1/ledger/rotate'];
const ADMIN_READS = ['GET /api/v1/keys', 'GET /api/v1/redaction', 'GET /api/v1/retention'];

function rolesFor(route: string): string[] {
  if (OPERATOR.includes(route)) return [];
  if (EVERY_ROLE.includes(route)) return ['ingest', 'read', 'admin'];
  if (INGEST.includes(route)) return ['ingest', 'admin'];
  const isRead = (route.startsWith('GET') && !ADMIN_READS.includes(route)) || route === 'POST /api/v1/ledger/verify';
  return isRead ? ['read', 'admin'] : ['admin'];
}

beforeAll(async () => {
  await server.call('POST', '/api/v1/projects', { name: 'other' });
  for (const role of ['ingest', 'read', 'admin'])
    keys[role] = await server.call('POST', '/api/v1/keys', { role, name: 'classified' });
  keys.spare = await server.call('POST', '/api/v1/keys', { role: 'read' });
  keys.stranger = await server.call('POST', '/api/v1/keys?project=other', { role: 'admin' });
  await server.call('PUT', '/api/v1/redaction', { keys: ['classified'] });
  const fields = { event_id: 'known', name: 'classified', agent: 'classified', input_tokens: 1 };
  await server.send([span('ours', 'tool', 'step', null, fields)]);
  // The other project points at ours, which must show it nothing.
  await server.send(
    [span('own', 'tool', 'step', null, { causes: [{ kind: 'triggered_by', session_id: 'ours', step_id: 'step' }] })],
    'other',
  );
  await Promise.all([server.sealed(), server.sealed('other')]);
});

test("every route, with no key, each role and another project's key", async () => {
  const { paths } = await server.get('/openapi.json');
  const routes = Object.entries<any>(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  expect(routes).toEqual(expect.arrayContaining([...ANYONE, ...INGEST, ...EVERY_ROLE, ...OPERATOR, ...ADMIN_READS]));
  const values = { id: 'ours', step: 'step', event: 'known', name: 'tokens', key: keys.spare.id };
  const queries = {
    '/api/v1/export': 'from=2020-01-01T00:00:00Z&to=2100-01-01T00:00:00Z',
    '/api/v1/ledger/consistency': 'from=1',
    '/api/v1/metrics/{name}': 'group_by=agent',
  };

  for (const route of routes) {
    const [method, template] = route.split(' ') as [string, string];
    const path = `${template.replace(/\{(\w+)\}/g, (_, name) => values[name])}?${queries[template] ?? ''}`;
    const ask = async (key: string | null, more = '', headers = {}) => {
      // A body that no route accepts, so that the walk changes nothing.
      const response = await withKey(key, path + more, { method, headers, body: method === 'GET' ? null : '?' });
      return { status: response.status, text: await response.text() };
    };
    if (ANYONE.includes(route)) {
      expect((await ask(null)).status, route).toBe(200);
      continue;
    }
    expect([(await ask(null)).status, (await ask(`${keys.admin.key}x`)).status], route).toEqual([401, 401]);

    expect((await ask(keys.stranger.key, '&project=default')).status, route).toBe(403);
    expect((await ask(keys.stranger.key, '', { 'causelog-project': 'default' })).status, route).toBe(403);
    const foreign = await ask(keys.stranger.key);
    expect(foreign.text, route).not.toMatch(/classified|default/);
    if (/\{(id|key)\}/.test(template)) expect(foreign.status, route).toBe(404);

    for (const role of ['ingest', 'read', 'admin']) {
      const { status } = await ask(keys[role].key);
      const allowed = method === 'GET' ? [200] : [200, 400, 404, 415];
      expect(rolesFor(route).includes(role) ? allowed : [403], `${route} as ${role}`).toContain(status);
    }
  }
  const why = (await (await withKey(keys.stranger.key, '/api/v1/sessions/own/steps/step/why')).json()) as any;
  expect(why.data[0]).toMatchObject({ kind: 'missing', name: null });
  expect(await server.all('/api/v1/sessions/ours/steps/step/impact')).toEqual([]);
});

test('a key is shown once, is revoked at once, and both acts are on the record', async () => {
  const key = (await server.cli(['keys', 'create', 'a \x1b[31mname', '--role', 'read'])).stdout.trim();
  expect((await withKey(key, '/api/v1/sessions')).status).toBe(200);
  const { stdout: list } = await server.cli(['keys']);
  expect(list).toContain('a \\u001b[31mname');
  const id = list.split(' ')[0];
  await server.cli(['keys', 'revoke', id]);
  expect((await withKey(key, '/api/v1/sessions')).status).toBe(401);

  const audit = await server.all('/api/v1/sessions/causelog.audit/events');
  expect(audit.filter((one) => one.attributes.key_id === id).map((one) => one.event_type)).toEqual([
    'causelog.key.created',
    'causelog.key.revoked',
  ]);
  expect(audit.map((one) => one.event_type)).toEqual(
    expect.arrayContaining(['causelog.redaction.changed', 'causelog.export']),
  );
  expect(JSON.stringify([audit, list, await server.all('/api/v1/keys')])).not.toContain(key);
});

test("an ingest key cannot write the service's own events, or into their session", async () => {
  const body = JSON.stringify([event('mine', 'causelog.key.created'), event('causelog.audit', 'log')]);
  expect(await (await withKey(keys.ingest.key, '/api/v1/events', { method: 'POST', body })).json()).toMatchObject({
    accepted: 0,
  });
});

test('past its rate limit a key is told to wait, and other keys are not', async () => {
  const { key } = await server.call('POST', '/api/v1/keys', { role: 'read', rate_limit: 2 });
  const answers = [];
  for (const one of [key, key, key, keys.read.key]) answers.push(await withKey(one, '/api/v1/sessions'));
  expect(answers.map((answer) => answer.status)).toEqual([200, 200, 429, 200]);
  expect(Number(answers[2]!.headers.get('retry-after'))).toBeGreaterThan(0);
});

test("a project's redaction rules apply to it alone, and a bad rule is refused", async () => {
  await server.call('PUT', '/api/v1/redaction', {
    patterns: [{ kind: 'ticket', pattern: 'T-\\d+' }],
    personal_data: ['email'],
  });
  const outputs = [];
  for (const project of ['default', 'other']) {
    await server.send([event('ruled', 'log', { output: 'T-12 by ann@example.com' })], project);
    await server.settled(project);
    outputs.push((await server.all(`/api/v1/sessions/ruled/events?project=${project}`))[0].output);
  }
  expect(outputs).toEqual(['[REDACTED:ticket] by [REDACTED:email]', 'T-12 by ann@example.com']);
  const erasure = await server.cli(['erase', '--attribute', 'user_id=ann@example.com']);
  expect(erasure).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot be found by it') });
  await expect(server.call('PUT', '/api/v1/redaction', { patterns: [{ kind: 'bad', pattern: '(' }] })).rejects.toThrow(
    /400.*patterns\[0\]/,
  );
});
