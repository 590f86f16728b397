import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, expect, it } from 'vitest';
import { freePort } from '../support/processes.js';
import { pythonWith } from '../support/python.js';
import { useServer } from '../support/server.js';

const server = useServer({}, ['api', 'ingest']);
const spill = mkdtempSync(join(tmpdir(), 'causelog-spill-'));
afterAll(() => rmSync(spill, { recursive: true }));

const AGENT = `
import causelog, os, sys
causelog.configure(exit_timeout=float(sys.argv[2]))
with causelog.session("Over Kafka", session_id=sys.argv[1], feature="avro"), causelog.task("Ask") as task:
    with causelog.llm("m", [{"role": "user", "content": "nul \\0 half \\ud83d password=hunter2hunter2"}]) as call:
        call.set(output="x" * 2_000_000, input_tokens=7, cost_usd=1)
    causelog.flush(float(sys.argv[2]))
    if os.fork() == 0:
        causelog.tool("forked", triggered_by=call).end()
        sys.exit()
    os.wait()
`;

async function runAgent(session: string, kafka: string, patience: number): Promise<string> {
  const python = await pythonWith(['confluent-kafka==2.16.2', 'fastavro==1.16.0']);
  const env = {
    PYTHONPATH: fileURLToPath(new URL('../../clients/python/src', import.meta.url)),
    CAUSELOG_URL: server.url,
    CAUSELOG_API_KEY: server.key,
    CAUSELOG_SPILL_DIR: spill,
    CAUSELOG_KAFKA: kafka,
  };
  return (await promisify(execFile)(python, ['-c', AGENT, session, String(patience)], { env })).stderr;
}

async function expectRecorded(session: string): Promise<void> {
  await server.settled();
  const path = `/api/v1/sessions/${session}`;
  expect(await server.get(path)).toMatchObject({
    objective: 'Over Kafka',
    status: 'ok',
    event_count: 8,
    missing_events: 0,
    input_tokens: 7,
    cost_usd: 1,
  });
  const events = await server.all(`${path}/events`);
  expect(new Set(events.map((event) => event._causelog.via))).toEqual(new Set(['kafka']));
  expect(new Set(events.map((event) => event.producer_id)).size).toBe(2);
  expect(Math.abs(Date.parse(events[0].timestamp) - Date.now())).toBeLessThan(600_000);
  expect(events[0].attributes).toEqual({ feature: 'avro' });
  expect(events[2].messages[0].content).toBe('nul \0 half \ufffd password=[REDACTED:secret]');
  expect(events[3].output).toHaveLength(2_000_000);
  const edges = await server.all(`${path}/graph`, 'edges');
  expect(edges.map((edge) => edge.kind).toSorted()).toEqual(['parent', 'parent', 'triggered_by']);
}

it('sends Avro to the brokers that the server names, from a forked child too', async () => {
  expect(await runAgent('direct', 'true', 60)).not.toContain('causelog:');
  await expectRecorded('direct');
});

it('spills while the broker is unreachable, and a later process sends that', async () => {
  expect(await runAgent('delayed', `127.0.0.1:${await freePort()}`, 1)).toContain('the next run will send them');
  const { kafka_brokers: brokers } = await server.get('/api/v1/connect');
  await runAgent('later', brokers.join(','), 60);
  await expectRecorded('delayed');
  await expectRecorded('later');
  expect(readdirSync(spill, { recursive: true }).filter((name) => name.includes('.jsonl'))).toEqual([]);
});
