// The sender's thread. It works on while the agent's thread is busy, hung or exiting.
import { parentPort, workerData } from 'node:worker_threads';
import type { Command, Flushed, SenderStart } from '../channel.js';
import { Chunk } from '../records.js';
import { httpTransport } from './http.js';
import { kafkaTransport } from './kafka.js';
import { Outbox } from './outbox.js';
import { Producer } from './producer.js';
import { Spill } from './spill.js';

const POLL_MS = 50;

const { settings, timeOrigin } = workerData as SenderStart;
const producer = new Producer(timeOrigin);
const transport = settings.kafka ? kafkaTransport(settings) : httpTransport(settings);
const outbox = new Outbox(transport, new Spill(settings), producer);
let chunk: Chunk | undefined;

function collect(): void {
  for (const [event, time] of chunk?.read() ?? []) {
    const line = producer.accept(event, time);
    if (line) outbox.add(line);
  }
}

setInterval(() => {
  collect();
  void outbox.deliver();
}, POLL_MS);

parentPort!.on('message', async (command: Command) => {
  collect();
  if ('memory' in command) {
    chunk?.release();
    chunk = new Chunk(command.memory);
    return;
  }
  const delivered = await outbox.flush(command.timeoutMs);
  if (!command.done) return parentPort!.postMessage({ flush: command.flush, delivered } satisfies Flushed);
  outbox.close();
  Atomics.store(command.done, 0, 1);
  Atomics.notify(command.done, 0);
});
