// kafkajs has had no release since 2023. Its version is pinned, and these two faults are mended in place.
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);

interface RequestQueue {
  pending: unknown[];
  scheduleCheckPendingRequests(): void;
}

/** An idle connection wakes about a thousand times a second to look at an empty queue. */
function stopIdleWakeUps(): void {
  const queue: RequestQueue = require('kafkajs/src/network/requestQueue/index.js').prototype;
  const schedule = queue.scheduleCheckPendingRequests;
  queue.scheduleCheckPendingRequests = function (this: RequestQueue) {
    if (this.pending.length > 0) schedule.call(this);
  };
}

interface Decoder {
  readInt32(): number;
  readBytes(length: number): Buffer;
  canReadBytes(length: number): boolean;
}

const BATCH_HEADER_BYTES = 49;

/** Its own version spreads a batch into one call, so a batch of 140,000 records overflows the stack at every fetch. */
function readLargeBatches(): void {
  const Reader: new (bytes: Buffer) => Decoder = require('kafkajs/src/protocol/decoder.js');
  const readBatch: (
    decoder: Decoder,
  ) => Promise<{ records: unknown[] }> = require('kafkajs/src/protocol/recordBatch/v0/decoder.js');
  const path = require.resolve('kafkajs/src/protocol/requests/fetch/v4/decodeMessages.js');
  require(path);
  // The fetch decoders load on first use, and so get this one.
  require.cache[path]!.exports = async (response: Decoder): Promise<unknown[]> => {
    const length = response.readInt32();
    if (length <= 0 || !response.canReadBytes(length)) return [];
    const decoder = new Reader(response.readBytes(length));
    const batches: unknown[][] = [];
    try {
      while (decoder.canReadBytes(BATCH_HEADER_BYTES)) batches.push((await readBatch(decoder)).records);
    } catch (error) {
      // A fetch may end in the middle of a batch.
      if ((error as Error).name !== 'KafkaJSPartialMessageError') throw error;
    }
    return batches.flat();
  };
}

export function repairKafkajs(): void {
  stopIdleWakeUps();
  readLargeBatches();
}
