import { spanId } from '../../libs/otlp/test/requests.js';
import type { Deployment } from './deployment.js';

export * from '../../libs/otlp/test/requests.js';

/** All that the server shows of a trace. `event` and `node` take a span id, or the number that it was made from. */
export async function storedTrace(server: Deployment, trace: string) {
  await server.settled();
  const path = `/api/v1/sessions/${trace}`;
  const [session, events, nodes, edges] = await Promise.all([
    server.get(path),
    server.all(`${path}/events`),
    server.all(`${path}/graph`, 'nodes'),
    server.all(`${path}/graph`, 'edges'),
  ]);
  const find = (list: any[]) => (id: number | string) =>
    list.find((item) => item.step_id === (typeof id === 'number' ? spanId(id) : id));
  return { session, events, nodes, edges, event: find(events), node: find(nodes) };
}
