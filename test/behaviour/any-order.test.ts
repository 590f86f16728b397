import { expect, test } from 'vitest';
import { stringifyJson, toJsonEvent } from '#lib/events';
import { Random } from '../../bench/random.js';
import { expectMetricsEqualTwin, expectSessionsEqualTwin } from '../support/expect-twin.js';
import { connectAgent } from '../support/kafka.js';
import { messySession } from '../support/messy-sessions.js';
import { until } from '../support/processes.js';
import { useServer } from '../support/server.js';

const seed = Number(process.env.SEED ?? 1);
const server = useServer({ CAUSELOG_COMPACT_EVERY: '1s' });

test(`shuffled, repeated and re-batched events give what a plain recomputation gives (seed ${seed})`, async () => {
  const random = new Random(seed);
  const sessions = Array.from({ length: 60 }, (_, at) =>
    messySession(random, `run/${at} é`, { untimed: 0, size: at < 5 ? 60 : 14 }),
  );
  const all = sessions.flat();
  const batches = random.cut(random.shuffled([...all, ...all.filter(() => random.chance(0.3))]), 40);

  let send = async (batch: typeof all) => {
    const response = await server.request('/api/v1/events', {
      method: 'POST',
      body: stringifyJson(batch.map(toJsonEvent)),
    });
    expect(await response.json()).toEqual({ accepted: batch.length, rejected: [] });
  };
  if (server.mode === 'cluster') {
    await server.start('ingest');
    const agent = await connectAgent(server);
    const admin = agent.kafka.admin();
    await until(async () => {
      const [group] = (await admin.describeGroups([`${server.env.CAUSELOG_KAFKA_TOPIC_PREFIX}ingest`])).groups;
      return group!.state === 'Stable' && group!.members.length === 2;
    }, 'two consumers');
    await admin.disconnect();
    // Each session is spread over all partitions, and so over both consumers.
    send = async (batch) => void (await agent.send(batch.map((event) => agent.record(event, random.below(6)))));
  }
  for (const wave of random.cut(batches, 4)) {
    await Promise.all(wave.map(send));
    await server.settled();
  }

  await expectMetricsEqualTwin(server, sessions, random);
  await expectSessionsEqualTwin(server, sessions, random);
  // By now the compaction job has summed the rollups into hours and days.
  if (server.mode === 'cluster')
    await until(async () => (await server.sql('SELECT FROM rollups WHERE grain = 0')).length === 0, 'compaction');
  await expectMetricsEqualTwin(server, sessions, random);
  expect(server.logs).not.toMatch(/deadlock|ERROR/);
});
