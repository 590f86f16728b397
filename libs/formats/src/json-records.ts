import { none } from 'stream-chain/core';
import { Assembler } from 'stream-json/core/assembler.js';
import { jsonParser } from 'stream-json/core/parser.js';
import type { Token } from 'stream-json/core/parser.js';
import { parseJson } from '#lib/events';
import type { JsonRecord, Line } from './format.js';
import { MAX_RECORD_CHARACTERS } from './lines.js';
import type { PieceSink } from './lines.js';
import { Unreadable } from './output.js';
import { jsonIn } from './values.js';

// What Python's `logging` puts before a message: `INFO:audit:`, or a time and such.
const LOGGER_PREFIX = /^(?:(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\b|\[?\d{4}-\d\d-\d\d)[^{]{0,200}(?=\{")/;

/** The records on one line of JSON Lines, or undefined if it is not JSON. */
export function recordsOnLine({ text, number }: Line): JsonRecord[] | undefined {
  const json = text.replace(LOGGER_PREFIX, '').trimStart();
  const value = json[0] === '{' || json[0] === '[' ? jsonIn(json) : undefined;
  if (value === undefined) return undefined;
  if (!Array.isArray(value)) return [{ line: number, value, list: 0 }];
  return value.map((element: unknown) => ({ line: number, value: element, list: number }));
}

class ExactAssembler extends Assembler {
  override numberValue(digits: string): void {
    // The method for strings stores whatever it is given.
    this.stringValue((parseJson(`[${digits}]`) as [string])[0]);
  }
}

/** Streams JSON documents that may span lines. A top-level array is never held whole: its elements are the records. */
export class JsonDocuments implements PieceSink {
  private readonly parse = jsonParser({ streamValues: false, jsonStreaming: true });
  private readonly assembler = new ExactAssembler();
  private lists = 0;
  private inList = false;
  private start = 1;
  private held = 0;

  constructor(private readonly read: (record: JsonRecord) => void) {}

  piece(text: string, line: number, endsLine: boolean): void {
    this.held += text.length;
    if (this.held > MAX_RECORD_CHARACTERS) {
      throw new Unreadable(`the record that starts at line ${this.start} is larger than the limit of 128 MiB`);
    }
    for (const token of this.tokens(endsLine ? `${text}\n` : text)) this.take(token, line);
  }

  end(line: number): void {
    for (const token of this.tokens(none)) this.take(token, line);
  }

  private tokens(input: string | typeof none): Token[] {
    try {
      const result = this.parse(input as string) as { values: Token[] } | typeof none;
      return result === none ? [] : result.values;
    } catch (error) {
      const reason = (error as Error).message.replace(/^parser:? (cannot parse input: |has )?/i, '');
      throw new Unreadable(input === none ? 'the JSON is cut short' : `not valid JSON (${reason})`);
    }
  }

  private take(token: Token, line: number): void {
    const { assembler } = this;
    if (assembler.done) {
      if (token.name === (this.inList ? 'endArray' : 'startArray')) {
        this.inList = !this.inList;
        if (this.inList) this.lists++;
        return;
      }
      this.start = line;
    }
    if (!assembler.consume(token).done) return;
    this.held = 0;
    this.read({ line: this.start, value: assembler.current, list: this.inList ? this.lists : 0 });
  }
}
