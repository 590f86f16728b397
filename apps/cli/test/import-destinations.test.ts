import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { ApiClient } from '../src/api-client.js';
import { Server } from '../src/import/destinations.js';

// The real server cannot be made to refuse an event that the readers have already checked.
it('waits out a busy server, and traces a refusal in a later batch to its line', async () => {
  const statuses = [429, 503];
  const http = createServer(async (request, response) => {
    const events: any = await json(request);
    const rejected = events.flatMap(({ event_id }, index) => (event_id === '2500' ? [{ index, reason: 'no' }] : []));
    response.writeHead(statuses.shift() ?? 200).end(JSON.stringify({ rejected }));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void http.close());
  await once(http, 'listening');

  const receipts: any[] = [];
  const api = new ApiClient(`http://127.0.0.1:${(http.address() as any).port}`, {});
  const server = new Server(api, ({ line }, refusal) => receipts.push([line, refusal]));
  for (let line = 1; line <= 3000; line++) {
    await server.add({ line, event: { event_id: String(line), session_id: 's', event_type: 'log' } });
  }
  await server.finish();
  expect(receipts).toHaveLength(3000);
  expect(receipts.filter(([, refusal]) => refusal)).toEqual([[2500, 'no']]);
});
