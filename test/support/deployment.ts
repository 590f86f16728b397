import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { freePort, Run, until } from './processes.js';
import type { Env } from './processes.js';

export type App = 'serve' | 'api' | 'ingest' | 'jobs';

async function sqlAt(url: string, text: string, values?: unknown[]): Promise<any[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Real processes with a data folder of their own and, given a cluster's services, a database and topics of their own. */
export class Deployment {
  readonly id = randomBytes(6).toString('hex');
  readonly key = `clg_${randomBytes(32).toString('base64url')}`;
  readonly runs: (Run & { app: App })[] = [];
  dataDir = '';
  url = '';
  env: Env = {};

  constructor(
    private readonly services: Record<string, string> | null,
    private readonly extraEnv: Env = {},
  ) {}

  get mode(): 'cluster' | 'embedded' {
    return this.services ? 'cluster' : 'embedded';
  }

  /** All that the processes have printed. */
  get logs(): string {
    return this.runs.map((run) => run.stdout + run.stderr).join('');
  }

  async open(apps?: App[]): Promise<this> {
    this.dataDir = mkdtempSync(join(tmpdir(), 'causelog-'));
    const port = await freePort();
    this.url = `http://127.0.0.1:${port}`;
    this.env = {
      CAUSELOG_PORT: String(port),
      CAUSELOG_DATA_DIR: this.dataDir,
      CAUSELOG_ADMIN_KEY: this.key,
      CAUSELOG_SEAL_EVERY: '1s',
    };
    if (this.services) {
      const url = new URL(this.services.CAUSELOG_DATABASE_URL!);
      await sqlAt(url.href, `CREATE DATABASE test_${this.id}`);
      url.pathname = `test_${this.id}`;
      Object.assign(this.env, this.services, {
        CAUSELOG_DATABASE_URL: url.href,
        CAUSELOG_KAFKA_TOPIC_PREFIX: `test-${this.id}.`,
      });
    }
    Object.assign(this.env, this.extraEnv);
    await this.startAll(apps);
    return this;
  }

  async startAll(apps: App[] = this.services ? ['api', 'ingest', 'jobs'] : ['serve']): Promise<void> {
    await Promise.all(apps.map((app) => this.start(app)));
  }

  async start(app: App, env: Env = {}, nodeFlags: string[] = []): Promise<Run> {
    const port = app === 'serve' || app === 'api' ? Number(this.env.CAUSELOG_PORT) : await freePort();
    const run = new Run([app], { ...this.env, CAUSELOG_HEALTH_PORT: String(port), ...env }, '', nodeFlags);
    this.runs.push(Object.assign(run, { app }));
    return run.ready(port);
  }

  /** Stops one app's processes, or all. */
  async stop(app?: App, signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    await Promise.all(this.runs.filter((run) => run.app === (app ?? run.app)).map((run) => run.stop(signal)));
  }

  async close(): Promise<void> {
    await this.stop(undefined, 'SIGKILL');
    if (this.services) await this.serverSql(`DROP DATABASE IF EXISTS test_${this.id} WITH (FORCE)`);
    rmSync(this.dataDir, { recursive: true, force: true });
  }

  /** SQL as the database's owner. Only in a cluster. */
  sql(text: string, values?: unknown[]): Promise<any[]> {
    return sqlAt(this.env.CAUSELOG_DATABASE_URL!, text, values);
  }

  /** Every row of every table as text, with binary columns spelt out. Only in a cluster. */
  async dump(): Promise<string> {
    const tables = await this.sql(`SELECT tablename FROM pg_tables WHERE schemaname = 'public'`);
    const rows = await this.sql(
      tables.map(({ tablename }) => `SELECT t::text AS text FROM ${tablename} t`).join(' UNION ALL '),
    );
    const text = rows.map((row) => row.text).join('\n');
    return text.replace(/\\x([\da-f]+)/g, (_, digits) => Buffer.from(digits, 'hex').toString('latin1'));
  }

  /** SQL from outside this deployment's database. */
  serverSql(text: string): Promise<any[]> {
    return sqlAt(this.services!.CAUSELOG_DATABASE_URL!, text);
  }

  request(path: string, init: RequestInit = {}): Promise<Response> {
    return fetch(this.url + path, { ...init, headers: { authorization: `Bearer ${this.key}`, ...init.headers } });
  }

  /** Throws unless the answer is a success. */
  async call(method: string, path: string, body?: unknown): Promise<any> {
    const response = await this.request(path, { method, body: body === undefined ? null : JSON.stringify(body) });
    if (!response.ok)
      throw new Error(`${method} ${path}: ${response.status} ${await response.text()}\n${this.logs.slice(-2000)}`);
    return response.headers.get('content-type')?.startsWith('application/json') ? response.json() : response.text();
  }

  get(path: string): Promise<any> {
    return this.call('GET', path);
  }

  /** Every item of a list; for a graph, `field` is `nodes` or `edges`. */
  async all(path: string, field = 'data'): Promise<any[]> {
    const url = new URL(path, this.url);
    if (!url.searchParams.has('limit')) url.searchParams.set('limit', '1000');
    const items = [];
    for (;;) {
      const page = await this.get(url.pathname + url.search);
      items.push(...page[field]);
      if (page.next_cursor === null) return items;
      url.searchParams.set('cursor', page.next_cursor);
    }
  }

  /** Sends JSON events, and throws if any is rejected. */
  async send(events: unknown[], project = 'default'): Promise<{ accepted: number }> {
    const receipt = await this.call('POST', `/api/v1/events?project=${project}`, events);
    if (receipt.rejected.length > 0) throw new Error(`Rejected: ${JSON.stringify(receipt.rejected.slice(0, 3))}`);
    return receipt;
  }

  async settled(project = 'default'): Promise<void> {
    await until(
      async () => (await this.get(`/api/v1/status?project=${project}`)).pending === 0,
      'pending to be 0',
    ).catch((error) => {
      throw new Error(`${error.message}\n${this.logs.slice(-2000)}`);
    });
  }

  async sealed(project = 'default'): Promise<void> {
    await this.settled(project);
    await until(async () => (await this.get(`/api/v1/status?project=${project}`)).unsealed === 0, 'a checkpoint');
  }

  /** Runs a command as a user of this server. */
  cli(args: string[], options: { input?: string | Buffer; env?: Env } = {}): ReturnType<Run['result']> {
    return new Run(
      args,
      { CAUSELOG_URL: this.url, CAUSELOG_API_KEY: this.key, ...options.env },
      options.input,
    ).result();
  }
}
