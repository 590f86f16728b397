import { stripVTControlCharacters } from 'node:util';
import type { Line } from './format.js';
import { Unreadable } from './output.js';

/** One line, or one JSON record, is held in memory whole. */
export const MAX_RECORD_CHARACTERS = 128 * 1024 * 1024;

/** Takes a source a piece at a time. A piece lies within one line, and a long line comes in several. */
export interface PieceSink {
  piece(text: string, line: number, endsLine: boolean): void;
  end(line: number): void;
}

/** Cuts text at every kind of line break, wherever its chunks happen to end. */
export class Splitter {
  line = 1;
  private afterReturn = false;

  constructor(private readonly sink: PieceSink) {}

  write(chunk: string): void {
    if (chunk === '') return;
    const pieces = (this.afterReturn && chunk[0] === '\n' ? chunk.slice(1) : chunk).split(/\r\n?|\n/);
    this.afterReturn = chunk.endsWith('\r');
    const rest = pieces.pop()!;
    for (const piece of pieces) {
      this.sink.piece(piece, this.line, true);
      this.line++;
    }
    if (rest !== '') this.sink.piece(rest, this.line, false);
  }

  end(): void {
    this.sink.end(this.line);
  }
}

export function lineOf(raw: string, number: number): Line {
  const text = (raw.includes('\x1b') ? stripVTControlCharacters(raw) : raw).trimEnd();
  // In a console copied from a web page every space may be a no-break one, which would hide its labels.
  const copied = text.includes('\u00a0') && !text.includes(' ') && !/^\[?\{/.test(text);
  return { number, raw, text: copied ? text.replaceAll('\u00a0', ' ') : text };
}

/** Joins pieces into whole lines. */
export function wholeLines(read: (line: Line) => void): PieceSink {
  let held = '';
  const piece = (text: string, line: number, endsLine: boolean): void => {
    held += text;
    if (held.length > MAX_RECORD_CHARACTERS) throw new Unreadable('the line is longer than the limit of 128 MiB');
    if (!endsLine) return;
    read(lineOf(held, line));
    held = '';
  };
  return { piece, end: (line) => void (held !== '' && piece('', line, true)) };
}
