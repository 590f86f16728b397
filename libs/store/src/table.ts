import { EntitySchema } from 'typeorm';

export type ColumnType =
  'text' | 'json' | 'bytea' | 'uuid' | 'boolean' | 'integer' | 'bigint' | 'float8' | 'timestamptz' | 'integer[]';

export interface Column {
  name: string;
  type: ColumnType;
}

/** One description of a table, for TypeORM and the bulk path alike. Migrations create it. */
export interface Table<Row> {
  name: string;
  columns: Column[];
  entity: EntitySchema<Row>;
}

export const entities: EntitySchema[] = [];

export function table<Row extends object>(
  name: string,
  primary: (keyof Row & string)[],
  types: { [K in keyof Row]-?: ColumnType },
): Table<Row> {
  const columns = Object.entries<ColumnType>(types).map(([column, type]) => ({ name: column, type }));
  const options = columns.map(({ name: column, type }) => [
    column,
    { type: type.replace('[]', ''), array: type.endsWith('[]'), primary: (primary as string[]).includes(column) },
  ]);
  const entity = new EntitySchema<Row>({ name, tableName: name, columns: Object.fromEntries(options) });
  entities.push(entity);
  return { name, columns, entity };
}

export function columnList(columns: Column[], prefix = ''): string {
  return columns.map((column) => `${prefix}"${column.name}"`).join(', ');
}
