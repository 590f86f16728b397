import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** A server on loopback that gives each request to a function. */
export async function listen(handle) {
  const server = createServer(async (request, response) => handle(await buffer(request), request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

/** Answers each request with the next of its `replies`. */
export async function scriptedModel() {
  const replies = [];
  return { replies, ...(await listen((_body, _request, response) => replies.shift()(response))) };
}

export const json =
  (body, status = 200) =>
  (response) =>
    response.writeHead(status, { 'content-type': 'application/json', 'retry-after-ms': '1' }).end(JSON.stringify(body));

export const silence = () => {};

/** Sends the events in pieces that split lines and characters, and then ends, hangs or breaks. */
export const stream =
  (events, then = 'end') =>
  async (response) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const lines = events.map(
      (event) => `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`,
    );
    const bytes = Buffer.from(lines.join(''));
    for (let at = 0; at < bytes.length; at += 3) {
      await new Promise((resolve) => response.write(bytes.subarray(at, at + 3), () => setImmediate(resolve)));
    }
    if (then === 'end') response.end();
    if (then === 'break') setTimeout(() => response.destroy(), 50);
  };
