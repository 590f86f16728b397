import { expect, test } from 'vitest';
import { useServer } from '../support/server.js';

const server = useServer();

test('the demo records a healthy, a looping and a failing run, and explains the failure', async () => {
  const { code, stdout, stderr } = await server.cli(['demo']);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toContain('scripted');
  expect(stdout).toMatch(
    /task: Load the bank statement.*\n +task: Fetch the EU invoices .*\n.*\n +tool: billing_api \[rate_limit\]/,
  );

  const sessions = await server.all('/api/v1/sessions');
  const outcomes = Object.fromEntries(sessions.map((session) => [session.session_id.split('-')[1], session.status]));
  expect(outcomes).toEqual({ healthy: 'ok', looping: 'cancelled', failing: 'error' });
  expect(sessions.every((session) => session.feature === 'demo' && session.missing_events === 0)).toBe(true);

  for (const [, url] of stdout.matchAll(/curl .* '(.+)'/g)) {
    expect((await server.request(url.slice(server.url.length))).status).toBe(200);
  }
});
