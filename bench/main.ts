// From a Kafka backlog to queryable, beside two baselines. docs/performance.md has the method.
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { startTestServices } from '../test/support/test-services.js';
import { drainBacklog } from './backlog.js';
import type { Rates } from './backlog.js';
import { TEXT_BYTES } from './workload.js';

const { values } = parseArgs({
  options: {
    events: { type: 'string', default: '300000' },
    sessions: { type: 'string', default: '2000' },
    rounds: { type: 'string', default: '3' },
    seed: { type: 'string', default: '1' },
    profile: { type: 'string' },
    json: { type: 'boolean' },
  },
});
const workload = { seed: Number(values.seed), events: Number(values.events), sessions: Number(values.sessions) };
const nodeFlags = values.profile === undefined ? [] : ['--cpu-prof', `--cpu-prof-dir=${values.profile}`];

const services = await startTestServices(console.error);
const rounds: Rates[] = [];
try {
  while (rounds.length < Number(values.rounds)) {
    console.error(`Round ${rounds.length + 1} of ${values.rounds}`);
    rounds.push(await drainBacklog(services.env, workload, nodeFlags));
  }
} finally {
  await services.stop();
}

const median = (numbers: number[]): number => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]!;
const table = (Object.keys(rounds[0]!) as (keyof Rates)[]).map((name) => {
  const rates = rounds.map((round) => Math.round(round[name]));
  const ratio = Number(median(rounds.map((round) => round.causelog / round[name])).toPrecision(3));
  return [
    name,
    {
      'events a second': median(rates),
      slowest: Math.min(...rates),
      fastest: Math.max(...rates),
      'causelog is ×': ratio,
    },
  ] as const;
});

if (values.json) {
  console.log(JSON.stringify({ ...workload, rounds }));
} else {
  const machine = `Node ${process.versions.node}, ${availableParallelism()} cores`;
  console.log(
    `${workload.events} events of ${TEXT_BYTES} bytes of text in ${workload.sessions} interleaved sessions; ${machine}`,
  );
  console.table(Object.fromEntries(table));
}
