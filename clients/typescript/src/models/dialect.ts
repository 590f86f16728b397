import type { Fields, Message } from '../fields.js';

export type Json = Record<string, unknown>;

export const object = (value: unknown): Json => (typeof value === 'object' && value !== null ? (value as Json) : {});
export const objects = (value: unknown): Json[] => (Array.isArray(value) ? value.map(object) : []);
export const text = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
export const count = (value: unknown): number | undefined => (typeof value === 'number' ? value : undefined);

/** Builds from a stream's events the answer that the same call would have had without streaming. */
export interface Assembler {
  answer: Json;
  /** The model has finished, so a stream that is dropped now was not cut short. */
  isComplete: boolean;
  add(event: Json): void;
}

/** How one API words its calls. */
export interface Dialect {
  path: RegExp;
  /** The request's fields that `prompt` reads. The others are recorded as parameters. */
  promptKeys: string[];
  prompt(request: Json): (Message & Json)[];
  outcome(answer: Json): Fields;
  assembler(): Assembler;
}

/** The text of an answer that is text and nothing else, and otherwise all of its parts. */
export function plainOrWhole(parts: Json[], whole: unknown = parts): unknown {
  const isPlain = parts.every((part) => text(part.text) && objects(part.citations ?? part.annotations).length === 0);
  return isPlain ? parts.map((part) => part.text).join('') : whole;
}
