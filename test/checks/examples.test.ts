import { expect, it } from 'vitest';
import { recorded, run } from '../../clients/typescript/test/built.js';
import { useServer } from '../support/server.js';

const server = useServer();

it.each([
  ['curl', './send.sh', []],
  ['go', 'go', ['run', '.']],
  ['java', 'mvn', ['-q', '-B', 'compile', 'exec:java']],
])('the %s example records its session', { timeout: 400_000 }, async (folder, command, args) => {
  const { stdout } = await run(command, args, {
    cwd: new URL(`../../clients/examples/${folder}`, import.meta.url),
    env: { ...process.env, CAUSELOG_URL: server.url, CAUSELOG_API_KEY: server.key },
  });
  // Maven wraps the output in colour codes.
  const [id] = /[\w-]{12,}/.exec(stdout.replaceAll('\x1b[0m', ''));
  const { session, nodes, edges } = await recorded(server, id);
  expect(session).toMatchObject({
    objective: 'Plan a trip to Lisbon',
    status: 'ok',
    event_count: 8,
    input_tokens: 12,
    output_tokens: 5,
    missing_events: 0,
  });
  expect(nodes.map((node) => `${node.kind} ${node.step_id} ${node.status}`).sort()).toEqual([
    'llm llm-1 ok',
    'task task-1 ok',
    'tool tool-1 ok',
  ]);
  expect(edges.map(({ from, kind, to }) => `${from} ${kind} ${to}`).sort()).toEqual([
    'task-1 parent llm-1',
    'task-1 parent tool-1',
  ]);
  expect(Math.abs(Date.parse(session.started_at) - Date.now())).toBeLessThan(600_000);
});
