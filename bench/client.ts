// What recording one call costs an agent, with our TypeScript client and with OpenTelemetry's SDK. Linux only.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Cost, Shape, Side } from './client-side.js';

const ROUNDS = 5;
const MEASURES: Record<keyof Cost, string> = {
  inCall: 'inside the call',
  thread: "agent's thread in all",
  process: 'all threads',
};

/** Text that reaches the sink once for each call, so that neither side can win by dropping. */
const SPAN_SIGNS = { llm: 'gen_ai.request.model', tool: 'gen_ai.tool.call.result' };

async function run(side: Side, shape: Shape): Promise<Cost> {
  const bodies: Buffer[] = [];
  const sink = createServer(async (request, response) => {
    bodies.push(await buffer(request));
    response.end(side === 'causelog' ? '{"rejected":[]}' : '');
  });
  await once(sink.listen(0, '127.0.0.1'), 'listening');
  try {
    const url = `http://127.0.0.1:${(sink.address() as AddressInfo).port}`;
    const script = fileURLToPath(new URL('client-side.js', import.meta.url));
    const { stdout } = await promisify(execFile)(process.execPath, [script, side, shape, url]);
    const cost = JSON.parse(stdout) as Cost & { calls: number };
    const sign = side === 'causelog' ? `"${shape}.ended"` : SPAN_SIGNS[shape];
    const arrived = bodies.reduce((sum, body) => sum + body.toString('latin1').split(sign).length - 1, 0);
    if (arrived !== cost.calls) throw new Error(`${side} delivered ${arrived} of ${cost.calls} calls`);
    return cost;
  } finally {
    sink.close();
  }
}

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1]!;
const round = (value: number): number => Number(value.toFixed(2));

await promisify(execFile)('npm', ['run', 'build'], { cwd: new URL('../../clients/typescript', import.meta.url) });

const rows = [];
for (const shape of ['llm', 'tool'] as const) {
  const costs: Record<Side, Cost[]> = { causelog: [], otel: [] };
  for (let turn = 0; turn < ROUNDS; turn++) {
    for (const side of ['causelog', 'otel'] as const) costs[side].push(await run(side, shape));
  }
  for (const [key, measure] of Object.entries(MEASURES) as [keyof Cost, string][]) {
    const ours = median(costs.causelog.map((cost) => cost[key]));
    const theirs = median(costs.otel.map((cost) => cost[key]));
    rows.push({
      call: shape,
      measure,
      'Causelog, µs': round(ours),
      'OTel, µs': round(theirs),
      ratio: round(ours / theirs),
    });
  }
}
console.table(rows);
