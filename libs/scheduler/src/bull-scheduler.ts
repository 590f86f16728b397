import { isIP } from 'node:net';
import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { Scheduler } from './scheduler.js';
import type { Job } from './scheduler.js';

const QUEUE = 'jobs';
const RESTORE_EVERY_MS = 3000;

export class BullScheduler extends Scheduler {
  private readonly redis: Redis;
  private readonly queue: Queue;
  private worker: Worker | undefined;
  private restorer: NodeJS.Timeout | undefined;
  private isRestoring = false;

  /** A `rediss://` URL means TLS. `prefix` keeps installations that share a Redis apart. */
  constructor(
    url: string,
    ca: string | undefined,
    private readonly prefix: string,
  ) {
    super();
    // Left to itself, ioredis takes `REDISS://` for plain text, and sends no server name, which hosted services route by.
    const { protocol, hostname } = new URL(url);
    const isAddress = hostname.startsWith('[') || isIP(hostname) !== 0;
    const tls = { ca, ...(!isAddress && { servername: hostname }) };
    const isSecure = protocol === 'rediss:' || ca !== undefined;
    this.redis = new Redis(url.replace(/^\w+:/, protocol), { maxRetriesPerRequest: null, ...(isSecure && { tls }) });
    this.queue = new Queue(QUEUE, { connection: this.redis, prefix }).on('error', this.warn);
  }

  start(jobs: Job[]): void {
    const options = { connection: this.redis, prefix: this.prefix, concurrency: jobs.length + 1 };
    const run = async ({ name }: { name: string }): Promise<void> => {
      const job = jobs.find((one) => one.name === name);
      if (job) await this.fire(job);
    };
    this.worker = new Worker(QUEUE, run, options).on('error', this.warn);
    const restore = (): void => void this.restore(jobs).catch(this.warn);
    restore();
    this.restorer = setInterval(restore, RESTORE_EVERY_MS);
  }

  isReady(): boolean {
    return this.redis.status === 'ready';
  }

  protected async halt(): Promise<void> {
    clearInterval(this.restorer);
    // Closing politely would wait for a Redis that is down.
    await this.worker?.close(!this.isReady());
    this.redis.disconnect();
  }

  private lastWarning = 0;
  private readonly warn = (error: Error): void => {
    if (Date.now() - this.lastWarning < 10_000) return;
    this.lastWarning = Date.now();
    this.logger.warn(`Redis: ${error.message}`);
  };

  /** Wiping Redis removes the schedules without a word, so they are put back whenever they are missing. */
  private async restore(jobs: Job[]): Promise<void> {
    if (this.isRestoring) return;
    this.isRestoring = true;
    try {
      const known = await this.queue.getJobSchedulers();
      for (const { name, everyMs: every } of jobs) {
        if (known.some((schedule) => schedule.key === name && Number(schedule.every) === every)) continue;
        await this.queue.upsertJobScheduler(
          name,
          { every },
          { name, opts: { removeOnComplete: 100, removeOnFail: 100 } },
        );
      }
    } finally {
      this.isRestoring = false;
    }
  }
}
