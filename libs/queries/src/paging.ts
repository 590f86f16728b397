import type { z } from 'zod';

/** A request that cannot be answered as it stands. */
export class BadQuery extends Error {}
export class NotFound extends Error {}

export interface Paging {
  limit: number;
  cursor?: string | undefined;
}

export interface Page<Item> {
  data: Item[];
  next_cursor: string | null;
}

export function writeCursor(place: unknown): string {
  return Buffer.from(JSON.stringify(place)).toString('base64url');
}

export function readCursor<T>(cursor: string | undefined, shape: z.ZodType<T>): T | null {
  if (cursor === undefined) return null;
  try {
    return shape.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch {
    throw new BadQuery('cursor is not one that this list gave out');
  }
}

/** `rows` were fetched with a limit of one more than `limit`, which shows whether there are more. */
export function pageOf<Row, Item>(
  rows: Row[],
  limit: number,
  placeOf: (row: Row) => unknown,
  show: (row: Row) => Item,
): Page<Item> {
  return {
    data: rows.slice(0, limit).map(show),
    next_cursor: rows.length > limit ? writeCursor(placeOf(rows[limit - 1]!)) : null,
  };
}
