import type { Output } from './output.js';

export interface Context {
  out: Output;
  /** Where the source's times without an offset were taken. */
  timeZone: string | undefined;
}

export interface Line {
  number: number;
  /** Without colours, and without spaces at the end. */
  text: string;
  raw: string;
}

export interface JsonRecord {
  /** Where the value starts. */
  line: number;
  value: unknown;
  /** Which top-level array it is an element of, from 1; 0 for none. */
  list: number;
}

export interface Reader<Unit> {
  /** May throw `Unusable`. */
  read(unit: Unit): void;
  end(): void;
}

export interface Format<Unit> {
  name: string;
  /** Whether this line or record gives the format away. */
  recognises(unit: Unit): boolean;
  reader(context: Context): Reader<Unit>;
}
