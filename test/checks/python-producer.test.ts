import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { corpus, corpusFacts } from '../support/corpus.js';
import { event } from '../support/events.js';
import { connectAgent } from '../support/kafka.js';
import { pythonWith } from '../support/python.js';
import { useServer } from '../support/server.js';

const FILE = 'tau-bench-airline/gpt-4o-airline.json.gz';
const CONFLUENT = ['confluent-kafka[avro,schemaregistry]==2.16.2'];
const server = useServer();
const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);

test("real runs from Python's stock Avro producer, in all four codecs, give the corpus's counts", async () => {
  const python = await pythonWith(CONFLUENT);
  const { kafka_brokers, registry_url, topic } = await server.get('/api/v1/connect');
  const args = [
    'test/checks/tau_producer.py',
    'avro/audit-event.avsc',
    `${corpus}/${FILE}`,
    kafka_brokers.join(),
    registry_url,
    topic,
  ];
  await promisify(execFile)(python, args);
  await server.settled();

  const { runs } = corpusFacts()[FILE];
  expect(await server.all('/api/v1/sessions')).toHaveLength(runs.length);
  for (const run of runs) {
    const path = `/api/v1/sessions/tau-${run.task_id}-${run.trial}`;
    const llm_calls = run.llm_input_reconstructed.calls;
    const status = run.label.reward === 1 ? 'ok' : 'error';
    expect(await server.get(path)).toMatchObject({
      llm_calls,
      tool_calls: run.tool_calls,
      status,
      missing_events: 0,
      input_tokens: null,
    });
    const { nodes, edges } = await server.get(`${path}/graph`);
    expect([nodes.length, edges.length]).toEqual([1 + llm_calls + run.tool_calls, llm_calls + run.tool_calls]);
    expect(nodes.filter((node) => node.kind === 'tool' && node.status === 'error')).toHaveLength(run.tool_errors);
    const spoken = (await server.all(`${path}/events`)).filter((event) =>
      /^(message|llm.ended|tool.ended)$/.test(event.event_type),
    );
    expect(spoken).toHaveLength(run.messages);
  }

  const metric = async (query: string) => (await server.get(`/api/v1/metrics/${query}`)).data;
  const [calls, errors] = [sum(runs.map((run) => run.tool_calls)), sum(runs.map((run) => run.tool_errors))];
  expect(await metric('tool_failure_rate?window=1h&group_by=agent')).toMatchObject([
    { group: { agent: 'airline' }, count: calls, value: errors / calls },
  ]);
  expect(await metric('llm_calls?group_by=model')).toMatchObject([
    { value: sum(runs.map((run) => run.llm_input_reconstructed.calls)) },
  ]);
  expect(await metric('tasks_per_objective')).toMatchObject([{ value: 1, count: runs.length }]);
  expect(await server.get('/api/v1/status')).toMatchObject({ parked: 0 });
  // A history that is resent with every call is stored once.
  expect(Number((await server.sql('SELECT count(*) FROM messages'))[0].count)).toBeLessThan(
    sum(runs.map((run) => run.messages)),
  );
});

test('one compressed batch of 140,000 records is read', async () => {
  const agent = await connectAgent(server);
  const [repeated, last] = [0, 1].map(() => agent.record(event('many', 'log')).value!.toString('hex'));
  const program = `
import sys
from confluent_kafka import Producer
limits = {"batch.num.messages": 200000, "queue.buffering.max.messages": 200000, "batch.size": 20000000, "message.max.bytes": 20000000}
producer = Producer({"bootstrap.servers": sys.argv[1], "compression.type": "gzip", "linger.ms": 60000, **limits})
producer.list_topics(sys.argv[2])
for value in [bytes.fromhex("${repeated}")] * 140000 + [bytes.fromhex("${last}")]:
    producer.produce(sys.argv[2], value, partition=0)
sys.exit(producer.flush(60))`;
  await promisify(execFile)(await pythonWith(CONFLUENT), [
    '-c',
    program,
    server.env.CAUSELOG_KAFKA_BROKERS!,
    agent.topic,
  ]);
  await server.settled();
  expect(await server.get('/api/v1/sessions/many')).toMatchObject({ event_count: 2 });
});
