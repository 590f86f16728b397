import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll } from 'vitest';

/** A webhook receiver on loopback. It answers `status`, and keeps what it accepted. */
export async function startReceiver() {
  const receiver = { url: '', status: 200, attempts: 0, received: [] as { headers: any; body: string }[] };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    receiver.attempts++;
    if (receiver.status === 200) receiver.received.push({ headers: request.headers, body });
    response.writeHead(receiver.status).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  afterAll(() => void server.close().closeAllConnections());
  receiver.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook`;
  return receiver;
}
