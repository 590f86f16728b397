import { PassThrough, Readable } from 'node:stream';
import { StreamableFile } from '@nestjs/common';
import { stringifyJson } from '#lib/events';
import { problemOf } from './problems.js';

export const NDJSON = 'application/x-ndjson';
const KEEP_ALIVE_MS = 15_000;

const toLine = (value: object): string => `${stringifyJson(value)}\n`;

/** A download. If it fails halfway the connection is cut, so that it cannot pass for a whole one. */
export function download(pages: AsyncIterable<object[]>, name: string): StreamableFile {
  async function* text(): AsyncGenerator<string> {
    for await (const page of pages) yield page.map(toLine).join('');
  }
  return new StreamableFile(Readable.from(text(), { objectMode: false }), {
    type: NDJSON,
    disposition: `attachment; filename="${name}"`,
  });
}

/** A long task's lines as they come, and last its result or its error. It stops at its next line if the caller leaves. */
export function narrate(task: (tell: (line: object) => void) => Promise<object>): StreamableFile {
  const out = new PassThrough();
  const tell = (line: object): void => {
    if (out.destroyed) throw Object.assign(new Error('The caller has left'), { statusCode: 408 });
    out.write(toLine(line));
  };
  const keepAlive = setInterval(() => out.write('\n'), KEEP_ALIVE_MS);
  void task(tell)
    .catch((error: unknown) => ({ ...problemOf(error), type: 'error' }))
    .then((last) => {
      clearInterval(keepAlive);
      out.end(toLine(last));
    });
  return new StreamableFile(out, { type: NDJSON });
}
