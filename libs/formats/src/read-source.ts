import { FORMAT_NAMES, JSON_FORMATS, TEXT_FORMATS } from './catalogue.js';
import type { Context, Format, JsonRecord, Line, Reader } from './format.js';
import { JsonDocuments, recordsOnLine } from './json-records.js';
import { Splitter, lineOf, wholeLines } from './lines.js';
import type { PieceSink } from './lines.js';
import { Output, Unreadable, Unusable } from './output.js';
import type { Item } from './output.js';

export interface ReadOptions {
  /** One of `FORMAT_NAMES`. Without it the format is recognised from the start of the source. */
  format?: string | undefined;
  timeZone?: string | undefined;
}

const HEAD_CHARACTERS = 1024 * 1024;
const NOT_RECOGNISED = `the format is not recognised; the formats are ${FORMAT_NAMES.join(', ')}`;

/** Hands units to a format's reader, and reports those that it cannot use. */
function guarded<Unit>(format: Format<Unit>, context: Context, lineOfUnit: (unit: Unit) => number): Reader<Unit> {
  context.out.push({ kind: 'format', format: format.name });
  const reader = format.reader(context);
  let line = 1;
  return {
    read: (unit) => context.out.attempt((line = lineOfUnit(unit)), () => reader.read(unit)),
    end: () => context.out.attempt(line, () => reader.end()),
  };
}

/** The first record that is of a known format decides the format of the rest. */
function recordReader(context: Context, named: Format<JsonRecord> | undefined): Reader<JsonRecord> {
  let reader = named && guarded(named, context, ({ line }) => line);
  return {
    read(record) {
      if (!reader) {
        const format = JSON_FORMATS.find((candidate) => candidate.recognises(record));
        if (!format) return context.out.problem(record.line, 'the record is of no known format');
        reader = guarded(format, context, ({ line }) => line);
      }
      reader.read(record);
    },
    end() {
      if (!reader) throw new Unreadable(NOT_RECOGNISED);
      reader.end();
    },
  };
}

function jsonLines(context: Context, records: Reader<JsonRecord>): Reader<Line> {
  const read = (line: Line): void => {
    if (line.text === '') return;
    const found = recordsOnLine(line);
    if (!found) throw new Unusable('not valid JSON');
    for (const record of found) records.read(record);
  };
  return { read: (line) => context.out.attempt(line.number, () => read(line)), end: () => records.end() };
}

function endingWith(sink: PieceSink, reader: Reader<never>): PieceSink {
  return {
    piece: (text, line, endsLine) => sink.piece(text, line, endsLine),
    end(line) {
      sink.end(line);
      reader.end();
    },
  };
}

/** Whether the source is JSON whose values span lines, or one line that is too long to look at. */
function isDocument(head: string, lines: Line[]): boolean {
  if (!/^\s*(\[\s*)*(\{\s*"|\[\s*\])/.test(head)) return false;
  const [first, second] = lines.filter(({ text }) => text !== '');
  if (recordsOnLine(first!)) return false;
  // JSON Lines whose first line is damaged.
  return !(first!.text.trim().length > 1 && second?.text[0] === first!.text[0] && recordsOnLine(second!));
}

function open(head: string, context: Context, name: string | undefined): PieceSink {
  if (head.trim() === '') throw new Unreadable('it is empty');
  const lines = head.split(/\r\n?|\n/).map((raw, index) => lineOf(raw, index + 1));
  const json = JSON_FORMATS.find((format) => format.name === name);
  let text = TEXT_FORMATS.find((format) => format.name === name);
  if ((json || !text) && isDocument(head, lines)) {
    const records = recordReader(context, json);
    return endingWith(new JsonDocuments((record) => records.read(record)), records);
  }
  if (name === undefined) {
    // The earliest sign wins, because an agent's messages may quote a log of another kind.
    const recognised = lines.some((line) => {
      const record = recordsOnLine(line)?.[0];
      const format = record && JSON_FORMATS.find((candidate) => candidate.recognises(record));
      text = TEXT_FORMATS.find((candidate) => (format ? candidate.name === format.name : candidate.recognises(line)));
      return format ?? text;
    });
    const late = recognised ? undefined : lines.find((line) => line.number > 1 && /^[[{]$/.test(line.text));
    if (late)
      throw new Unreadable(`this is not JSON, which begins only at line ${late.number}; remove what comes before`);
    if (!recognised) throw new Unreadable(NOT_RECOGNISED);
  }
  const reader = text
    ? guarded(text, context, ({ number }) => number)
    : jsonLines(context, recordReader(context, json));
  return endingWith(
    wholeLines((line) => reader.read(line)),
    reader,
  );
}

/** Reads one log, yielding what each chunk of it completes. Errors of `bytes` itself pass through. */
export async function* readSource(
  bytes: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  { format, timeZone }: ReadOptions = {},
): AsyncGenerator<Item[]> {
  const out = new Output();
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let head = '';
  let splitter: Splitter | undefined;
  const write = (text: string, last: boolean): void => {
    if (splitter) return splitter.write(text);
    head += text;
    if (head.length < HEAD_CHARACTERS && !last) return;
    splitter = new Splitter(open(head.slice(0, HEAD_CHARACTERS), { out, timeZone }, format));
    splitter.write(head);
    head = '';
  };
  try {
    for await (const chunk of bytes) {
      write(decoder.decode(chunk, { stream: true }), false);
      yield out.take();
    }
    write(decoder.decode(), true);
    splitter!.end();
  } catch (error) {
    const undecodable = (error as { code?: string }).code === 'ERR_ENCODING_INVALID_ENCODED_DATA';
    if (!undecodable && !(error instanceof Unreadable)) throw error;
    const message = undecodable
      ? 'the text at or after this line is not UTF-8; convert it first'
      : (error as Error).message;
    out.push({ kind: 'problem', line: splitter?.line ?? 1, message, fatal: true });
  }
  yield out.take();
}
