import { createReadStream } from 'node:fs';
import { Readable, pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';

/** The bytes of a file, or of standard input for `-`, unzipped if need be. `onRead` counts them as they are stored. */
export async function* bytesOf(file: string, onRead: (bytes: number) => void): AsyncGenerator<Buffer> {
  const input: AsyncIterator<Buffer> = (file === '-' ? process.stdin : createReadStream(file))[Symbol.asyncIterator]();
  try {
    let next = await input.next();
    const stored = async function* (): AsyncGenerator<Buffer> {
      for (; !next.done; next = await input.next()) {
        onRead(next.value.length);
        yield next.value;
      }
    };
    // Standard input has no name to go by, and no text begins with gzip's first byte.
    const zipped = !next.done && next.value[0] === 0x1f;
    yield* zipped ? pipeline(Readable.from(stored(), { objectMode: false }), createGunzip(), () => {}) : stored();
  } finally {
    await input.return?.();
  }
}
