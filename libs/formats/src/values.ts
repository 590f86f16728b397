import { createHash } from 'node:crypto';
import { parseJson } from '#lib/events';

export type Fields = Record<string, unknown>;

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function fieldsOf(value: unknown): Fields {
  return isFields(value) ? value : {};
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** JSON with sorted keys, so that the order in which a source wrote them changes no id. */
export function canonicalJson(value: unknown): string {
  if (typeof value === 'bigint') return String(value);
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  if (!isFields(value)) return JSON.stringify(value) ?? 'null';
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`).join(',')}}`;
}

export function textOf(value: unknown): string | undefined {
  return value == null ? undefined : typeof value === 'string' ? value : canonicalJson(value);
}

export function numberOf(value: unknown): number | undefined {
  const result = typeof value === 'string' && value.trim() !== '' ? Number(value) : value;
  return typeof result === 'number' && Number.isFinite(result) ? result : undefined;
}

/** The fields that have a value and are not among `except`, as text. */
export function attributesOf(fields: Fields, except: readonly string[] = []): Record<string, string> {
  const kept = Object.entries(fields).filter(([key, value]) => value != null && !except.includes(key));
  return Object.fromEntries(kept.map(([key, value]) => [key, textOf(value)!]));
}

/** Undefined unless the value is text that holds a JSON object, list or string. */
export function jsonIn(value: unknown): unknown {
  try {
    return typeof value === 'string' && /^\s*[[{"]/.test(value) ? parseJson(value) : undefined;
  } catch {
    return undefined;
  }
}

export function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 20);
}

/** Lines as one text, without the blank lines around them. The first line keeps its indentation. */
export function joinLines(lines: string[]): string {
  const first = lines.findIndex((line) => line !== '');
  return first < 0 ? '' : lines.slice(first).join('\n').trimEnd();
}

/** What is left of a task's name once a model has renumbered it and changed its punctuation. */
export function taskKey(name: string): string {
  return (
    name
      .normalize('NFKC')
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]+/gu, ' ')
      .trim() || name
  );
}
