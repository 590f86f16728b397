import type pg from 'pg';
import { DataSource, MigrationExecutor } from 'typeorm';
import type { DataSourceOptions, Repository } from 'typeorm';
import { migrations } from './migrations/index.js';
import { Sql } from './sql.js';
import type { BulkLoad } from './sql.js';
import { entities } from './table.js';
import type { Table } from './table.js';

/** What differs between the cluster's database and the embedded one. */
export interface Connection {
  pool: pg.PoolConfig;
  bulkLoad: BulkLoad;
  /** Gives back the room that deleted rows took, where the database would not by itself. */
  reclaim(database: Database): Promise<void>;
  close?(): Promise<void>;
}

// Every query here finds rows by key. Fresh tables have no statistics yet, and would be scanned whole for each row.
const SESSION_SETTINGS = `SET timezone = 'UTC'; SET datestyle = 'ISO'; SET jit = off; SET random_page_cost = 1.1;
  SET enable_seqscan = off; SET extra_float_digits = 1; SET work_mem = '32MB'`;

const ignore = (): void => {};

/** The embedded database has one connection: never use the `Database` from within one of its own transactions. */
export class Database {
  private readonly pool: pg.Pool;

  private constructor(
    readonly orm: DataSource,
    private readonly connection: Connection,
  ) {
    this.pool = (orm.driver as unknown as { master: pg.Pool }).master;
  }

  /** Connects and migrates. Several processes may do so at once. */
  static async open(connection: Connection): Promise<Database> {
    const onConnect = async (client: pg.ClientBase): Promise<void> => {
      // A lost connection fails its query; without a listener it would end the process too.
      client.on('error', ignore);
      await client.query(SESSION_SETTINGS);
    };
    const options: DataSourceOptions = {
      type: 'postgres',
      entities,
      migrations,
      installExtensions: false,
      extra: { ...connection.pool, onConnect },
    };
    const database = new Database(await new DataSource(options).initialize(), connection);
    await database.migrate();
    return database;
  }

  repository<Row extends object>(table: Table<Row>): Repository<Row> {
    return this.orm.getRepository(table.entity);
  }

  query<Row = Record<string, unknown>>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.connected((sql) => sql.query<Row>(text, values));
  }

  transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.within('BEGIN', work);
  }

  /** Runs reads that all see the same moment. */
  snapshot<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.within('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY', work);
  }

  reclaim(): Promise<void> {
    return this.connection.reclaim(this);
  }

  async close(): Promise<void> {
    await this.orm.destroy();
    await this.connection.close?.();
  }

  private within<T>(begin: string, work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.connected(async (sql) => {
      await sql.query(begin);
      try {
        const result = await work(sql);
        await sql.query('COMMIT');
        return result;
      } catch (error) {
        // This fails only on a dead connection, which the pool then discards.
        await sql.query('ROLLBACK').catch(ignore);
        throw error;
      }
    });
  }

  private async connected<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    const client = await this.pool.connect();
    try {
      return await work(new Sql(client, this.connection.bulkLoad));
    } finally {
      client.release();
    }
  }

  private async migrate(): Promise<void> {
    await this.orm.transaction(async ({ queryRunner }) => {
      await queryRunner!.query(`SELECT pg_advisory_xact_lock(hashtextextended('migrate', 0))`);
      await new MigrationExecutor(this.orm, queryRunner).executePendingMigrations();
    });
  }
}
