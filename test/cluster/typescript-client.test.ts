import { expect, it } from 'vitest';
import { agentRunner, builtClient, recorded } from '../../clients/typescript/test/built.js';
import { useServer } from '../support/server.js';

const server = useServer();
const agent = agentRunner(await builtClient());

it('sends Avro through Kafka', async () => {
  const { stdout, stderr } = await agent(
    `
    causelog.session('goal', (session) => causelog.task('plan', (task) => {
      console.log(session.id);
      const asked = { name: 'ask', messages: [{ role: 'user', content: 'é😀' }], attributes: { n: 1 } };
      causelog.llm({ ...asked, causes: [{ kind: 'depends_on', step_id: task.id }] }, (call) => {
        call.set({ input_tokens: 7, cost_usd: 0.5, output: 'x'.repeat(2 ** 21) });
      });
      causelog.event('log', { input_tokens: 1.5 });
    }));`,
    { CAUSELOG_URL: server.url, CAUSELOG_API_KEY: server.key, CAUSELOG_KAFKA: '1' },
  );
  expect(stderr).toBe('causelog: an event was refused, and is counted as missing: it does not fit the Avro schema\n');
  const { session, steps, events } = await recorded(server, stdout.trim());
  expect(steps).toEqual(['llm ask ok < plan', 'task plan ok <']);
  expect(session).toMatchObject({ status: 'ok', input_tokens: 7, cost_usd: 0.5, missing_events: 1 });
  expect(events[2]).toMatchObject({
    messages: [{ content: 'é😀' }],
    attributes: { n: '1' },
    causes: [{ kind: 'depends_on' }],
  });
  expect(Math.abs(Date.parse(events[0].timestamp) - Date.now())).toBeLessThan(600_000);
});
