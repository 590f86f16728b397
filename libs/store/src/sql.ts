import { LRUCache } from 'lru-cache';
import pg from 'pg';
import { EARLIEST, formatTime, LATEST, parseTime } from '#lib/events';
import type { Micros } from '#lib/events';
import { binaryArray } from './binary.js';
import type { CopyRows } from './copy.js';
import { columnList } from './table.js';
import type { Column, Table } from './table.js';
import { escapeText, unescapeText } from './text.js';

/** Rows that are read together mostly share their seconds, and the fraction is cheap to read. */
const seconds = new LRUCache<string, bigint>({ max: 2000, memoMethod: (text) => parseTime(`${text}Z`) ?? 0n });

/** The connection's zone is UTC. A time that we would never store must not pass for null, so it comes out of range. */
function parseStoredTime(text: string): Micros {
  if (!text.endsWith('+00') || text[4] !== '-') return /^-|BC$/.test(text) ? EARLIEST - 1n : LATEST + 1n;
  return seconds.memo(text.slice(0, 19)) + BigInt(Math.round(Number(text.slice(19, -3)) * 1e6));
}

const { INT8, NUMERIC, TEXT, TIMESTAMPTZ } = pg.types.builtins;
const parsers: Record<number, (text: string) => unknown> = {
  [TEXT]: unescapeText,
  [TIMESTAMPTZ]: parseStoredTime,
  [NUMERIC]: Number,
  [INT8]: (text) => (Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text)),
};
const types = { getTypeParser: (oid: number) => parsers[oid] ?? pg.types.getTypeParser(oid) } as pg.CustomTypesConfig;

function parameter(value: unknown): unknown {
  if (typeof value === 'string') return escapeText(value);
  if (typeof value === 'bigint') return formatTime(value);
  return Array.isArray(value) ? value.map(parameter) : value;
}

/** Rows as a table-valued expression named `given`, with one array parameter a column. */
function unnest<Row>(columns: Column[], rows: Row[]): [string, Buffer[]] {
  const arrays = columns.map(({ name, type }) =>
    binaryArray(
      type,
      rows.map((row) => row[name as keyof Row]),
    ),
  );
  const casts = columns.map((column, index) => `$${index + 1}::${column.type}[]`);
  return [`unnest(${casts.join(', ')}) AS given (${columnList(columns)})`, arrays];
}

export type BulkLoad = (client: pg.PoolClient, target: string, chunks: Buffer[]) => Promise<void>;

/** One connection, used directly. Text may hold U+0000, and times are bigint microseconds, in both directions. */
export class Sql {
  private cursors = 0;

  constructor(
    private readonly client: pg.PoolClient,
    private readonly bulkLoad: BulkLoad,
  ) {}

  async query<Row = Record<string, unknown>>(text: string, values: unknown[] = []): Promise<Row[]> {
    return (await this.client.query({ text, values: values.map(parameter), types })).rows;
  }

  /** A query's rows, a page at a time. Only within a transaction. */
  async *stream<Row>(text: string, values: unknown[], pageSize = 2000): AsyncGenerator<Row[]> {
    const cursor = `rows_${this.cursors++}`;
    await this.query(`DECLARE ${cursor} NO SCROLL CURSOR FOR ${text}`, values);
    for (let isFull = true; isFull;) {
      const rows = await this.query<Row>(`FETCH ${pageSize} FROM ${cursor}`);
      if (rows.length > 0) yield rows;
      isFull = rows.length === pageSize;
    }
    await this.query(`CLOSE ${cursor}`);
  }

  async copy<Row>(rows: CopyRows<Row>): Promise<void> {
    if (rows.count > 0) await this.bulkLoad(this.client, rows.target, rows.chunks());
  }

  /** Inserts the rows whose key is new. */
  async insertNew<Row>({ name, columns }: Table<Row>, rows: Row[]): Promise<void> {
    if (rows.length === 0) return;
    const [given, values] = unnest(columns, rows);
    await this.query(
      `INSERT INTO ${name} (${columnList(columns)}) SELECT * FROM ${given} ON CONFLICT DO NOTHING`,
      values,
    );
  }

  /** Writes these columns of existing rows, found by `key`. */
  async update<Row>(table: Table<Row>, key: keyof Row & string, changed: Column[], rows: Row[]): Promise<void> {
    if (rows.length === 0) return;
    const [given, values] = unnest([table.columns.find((column) => column.name === key)!, ...changed], rows);
    await this.query(
      `UPDATE ${table.name} SET (${columnList(changed)}) = ROW(${columnList(changed, 'given.')})
       FROM ${given} WHERE ${table.name}.${key} = given.${key} AND ${table.name}.${key} = ANY($1)`,
      values,
    );
  }

  /** For a transaction that reads whole tables, which the connection's settings otherwise steer away from. */
  async allowScans(): Promise<void> {
    await this.query('SET LOCAL enable_seqscan = on; SET LOCAL cursor_tuple_fraction = 1');
  }

  /** For paging, where statistics that know only small sessions would have a large one sorted for every page. */
  async preferIndexOrder(): Promise<void> {
    await this.query('SET LOCAL enable_sort = off');
  }

  /** Holds a named lock until the transaction ends. */
  async lock(name: string, mode: 'exclusive' | 'shared' = 'exclusive'): Promise<void> {
    const take = mode === 'shared' ? 'pg_advisory_xact_lock_shared' : 'pg_advisory_xact_lock';
    await this.query(`SELECT ${take}(hashtextextended($1, 0))`, [name]);
  }
}
