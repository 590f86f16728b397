import { Logger } from '@nestjs/common';

/** Work that recurs. It keeps its progress in PostgreSQL, and is safe to run in several processes at once. */
export interface Job {
  name: string;
  everyMs: number;
  run(): Promise<void>;
}

/** What fires jobs: BullMQ in a cluster, timers in the embedded mode. */
export abstract class Scheduler {
  protected readonly logger = new Logger('Jobs');
  private readonly running = new Map<string, Promise<void>>();

  abstract start(jobs: Job[]): void;
  abstract isReady(): boolean;
  protected abstract halt(): Promise<void>;

  async stop(): Promise<void> {
    await this.halt();
    await Promise.allSettled(this.running.values());
  }

  /** A job that is still running is not started again. */
  protected async fire(job: Job): Promise<void> {
    if (this.running.has(job.name)) return;
    const run = job.run();
    this.running.set(job.name, run);
    try {
      await run;
    } catch (error) {
      this.logger.error(`${job.name} failed: ${(error as Error).message}`);
      throw error;
    } finally {
      this.running.delete(job.name);
    }
  }
}
