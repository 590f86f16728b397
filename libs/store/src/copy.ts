import { columnList } from './table.js';
import type { ColumnType, Table } from './table.js';
import { escapeText } from './text.js';

const HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');
const POSTGRES_EPOCH = 946_684_800_000_000n;
const INTEGER_OID = 23;
/** Room for a length and any value of fixed size. */
const FIXED_BYTES = 32;

/** Rows in PostgreSQL's binary COPY format. */
export class CopyRows<Row> {
  count = 0;
  private buffer = Buffer.allocUnsafe(1 << 14);
  private view = new DataView(this.buffer.buffer, this.buffer.byteOffset);
  private end = HEADER.copy(this.buffer);

  constructor(
    private readonly table: Table<Row>,
    rows: Iterable<Row> = [],
  ) {
    for (const row of rows) this.add(row);
  }

  get target(): string {
    return `${this.table.name} (${columnList(this.table.columns)})`;
  }

  /** Adds a row whose columns come from `own`, or else from `shared`. This spares the hot path a merged object. */
  add<Own extends Partial<Row>>(own: Own, shared: Omit<Row, keyof Own>): void;
  add(row: Row): void;
  add(own: unknown, shared?: unknown): void {
    const { columns } = this.table;
    this.reserve(2);
    this.view.setInt16(this.end, columns.length);
    this.end += 2;
    for (const { name, type } of columns) {
      let value = (own as Record<string, unknown>)[name];
      if (value === undefined) value = (shared as Record<string, unknown>)[name];
      this.reserve(FIXED_BYTES);
      const length = value === null ? -1 : this.write(type, value as never, this.end + 4);
      this.view.setInt32(this.end, length);
      this.end += 4 + Math.max(length, 0);
    }
    this.count++;
  }

  bytes(): Buffer {
    this.reserve(2);
    this.view.setInt16(this.end, -1);
    return this.buffer.subarray(0, this.end + 2);
  }

  /** Returns the number of bytes written. */
  private write(type: ColumnType, value: never, at: number): number {
    switch (type) {
      case 'text':
        return this.text(escapeText(value), at);
      case 'json':
        return this.text(JSON.stringify(value), at);
      case 'bytea':
        this.reserve(4 + (value as Buffer).length);
        this.buffer.set(value, at);
        return (value as Buffer).length;
      case 'uuid':
        return this.buffer.write((value as string).replaceAll('-', ''), at, 'hex');
      case 'boolean':
        this.buffer[at] = value ? 1 : 0;
        return 1;
      case 'integer':
        this.view.setInt32(at, value);
        return 4;
      case 'bigint':
        this.view.setBigInt64(at, BigInt(value));
        return 8;
      case 'float8':
        this.view.setFloat64(at, value);
        return 8;
      case 'timestamptz':
        this.view.setBigInt64(at, (value as bigint) - POSTGRES_EPOCH);
        return 8;
      case 'integer[]':
        return this.integers(value, at);
    }
  }

  private text(text: string, at: number): number {
    this.reserve(4 + (text.length > 1 << 16 ? Buffer.byteLength(text) : text.length * 3));
    return this.buffer.write(text, at);
  }

  private integers(values: number[], at: number): number {
    const words = [1, 0, INTEGER_OID, values.length, 1];
    for (const value of values) words.push(4, value);
    this.reserve(4 + words.length * 4);
    words.forEach((word, index) => this.view.setInt32(at + index * 4, word));
    return words.length * 4;
  }

  private reserve(bytes: number): void {
    if (this.end + bytes <= this.buffer.length) return;
    const grown = Buffer.allocUnsafe(Math.max(this.buffer.length * 2, this.end + bytes));
    this.buffer.copy(grown, 0, 0, this.end);
    this.buffer = grown;
    this.view = new DataView(grown.buffer, grown.byteOffset);
  }
}
