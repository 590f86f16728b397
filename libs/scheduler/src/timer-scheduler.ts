import { Scheduler } from './scheduler.js';
import type { Job } from './scheduler.js';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class TimerScheduler extends Scheduler {
  private timers: NodeJS.Timeout[] = [];

  start(jobs: Job[]): void {
    this.timers = jobs.map((job) => {
      // The failure has been logged, and the next turn tries again.
      const fire = (): void => void this.fire(job).catch(() => null);
      fire();
      return setInterval(fire, Math.min(job.everyMs, LONGEST_TIMER_MS));
    });
  }

  isReady(): boolean {
    return true;
  }

  protected async halt(): Promise<void> {
    this.timers.forEach(clearInterval);
  }
}
