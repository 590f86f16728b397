import { BinaryValues } from './binary.js';
import { columnList } from './table.js';
import type { Column, Table } from './table.js';

const HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');
const TRAILER = Buffer.of(0xff, 0xff);

type Picker = (own: unknown, shared: unknown) => unknown[];
const pickers = new Map<string, Picker>();

/** Compiled from our own column names, because looking each value up by a varying key is several times slower. */
function pickerFor(columns: Column[], own: object): Picker {
  const body = `return [${columns.map(({ name }) => `${name in own ? 'own' : 'shared'}.${name}`)}]`;
  if (!pickers.has(body)) pickers.set(body, new Function('own', 'shared', body) as Picker);
  return pickers.get(body)!;
}

/** Rows in PostgreSQL's binary COPY format. */
export class CopyRows<Row> {
  count = 0;
  private readonly values = new BinaryValues(HEADER);
  private pick: Picker | undefined;

  constructor(
    private readonly table: Table<Row>,
    rows: Iterable<Row> = [],
  ) {
    for (const row of rows) this.add(row);
  }

  get target(): string {
    return `${this.table.name} (${columnList(this.table.columns)})`;
  }

  /**
   * Adds a row whose columns come from `own`, or else from `shared`, which spares the hot path a merged object. `own`
   * must have the same keys for every row, so make it a literal.
   */
  add<Own extends Partial<Row>>(own: Own, shared: Omit<Row, keyof Own>): void;
  add(row: Row): void;
  add(own: unknown, shared?: unknown): void {
    const { columns } = this.table;
    const values = (this.pick ??= pickerFor(columns, own as object))(own, shared);
    this.values.short(columns.length);
    for (let at = 0; at < columns.length; at++) this.values.value(columns[at]!.type, values[at]);
    this.count++;
  }

  chunks(): Buffer[] {
    return [...this.values.chunks(), TRAILER];
  }
}
